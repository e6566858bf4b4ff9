//! Prepares a module's line information for the tool that will read it.

use std::collections::HashMap;

use crate::protocol::CodePlace;
use crate::ptx::places::{OWN_SOURCE, Places, is_debug_section};
use crate::ptx::syntax::{Item, Location, Module, Position, Statement};

/// Gives each place a line of its own in one made-up file, and returns them by that line's number.
///
/// The machine code's table gives an instruction one line, which then stands for the calls that it
/// was inlined at too. Line 0 is the unknown place.
pub fn number_places(module: &mut Module) -> Vec<CodePlace> {
    let original = module.clone();
    let (mut follower, mut numbers) = (Places::new(&original), HashMap::new());
    let mut places = vec![CodePlace::default()];
    module.items.retain(|item| match item {
        Item::File { .. } => false,
        Item::Directive(text) => !is_debug_section(text),
        Item::Function(_) => true,
    });
    for item in &mut module.items {
        let Item::Function(function) = item else { continue };
        for statement in function.body.iter_mut().flatten() {
            let Statement::Location(location) = statement else { continue };
            let line = *numbers.entry(follower.follow(location)).or_insert_with_key(|place| {
                places.push(place.clone());
                places.len() as u32 - 1
            });
            *location = Location { position: Position { file: 1, line, column: 0 }, inlined: None };
        }
    }
    module.items.push(Item::File { number: 1, name: "places".to_owned() });
    places
}

/// Names the file that holds the program's own source, so that another profiler can show it.
pub fn name_source(module: &mut Module, path: &str) {
    for item in &mut module.items {
        if let Item::File { name, .. } = item
            && name.ends_with(OWN_SOURCE)
        {
            *name = path.replace('\\', "\\\\").replace('"', "\\\"");
        }
    }
}
