use fastrand::Rng;

use super::{RECORDED, facts};
use crate::ptx::syntax::{Instruction, Location, Position, Statement};
use crate::ptx::{instrument, parse};

/// What may stand between two tokens.
const GAPS: [&str; 7] =
    [" ", "\t", "\n", "\r\n", "/* ; } \" */", "// bra $x; { \"\n", "/*\n// */ "];

/// A statement, and its tokens.
fn random_statement(random: &mut Rng) -> (Statement, Vec<String>) {
    let number = random.u32(..99);
    let tokens = |text: &str| text.split(' ').map(str::to_owned).collect();
    match random.u32(..5) {
        0 => (Statement::Label(format!("$L__BB{number}")), tokens(&format!("$L__BB{number} :"))),
        1 => {
            let position = Position { file: 1, line: number, column: 0 };
            let inlined = random.bool().then(|| ("$name + 2".to_owned(), position));
            let statement = Statement::Location(Location { position, inlined });
            let line = format!("{statement}\n");
            (statement, vec![line])
        }
        2 => {
            let text = *random.choice(&[".reg .b32 %r<4>", ".pragma \"a;}// \\\" b\""]).unwrap();
            (Statement::Directive(text.to_owned()), vec![format!("{text};")])
        }
        _ => {
            let opcodes = ["ret", "ld.shared::cta.v2.f32", "call.uni", "tex.2d.v4.f32.s32"];
            let shapes = ["%r1", "-1", "[%rd1+-4]", "{%f1, %f2}", "(a, b)", "[t, s, {%r1, %r2}]"];
            let guard = random.choice([None, Some("%p1"), Some("!p")]).unwrap().map(str::to_owned);
            let opcode = random.choice(opcodes).unwrap().to_owned();
            let operands = (0..number % 4).map(|_| random.choice(shapes).unwrap().to_owned());
            let instruction = Instruction { guard, opcode, operands: operands.collect() };
            let tokens = tokens(&format!("{instruction} ;"));
            (Statement::Instruction(instruction), tokens)
        }
    }
}

#[test]
fn statements_are_read_the_same_in_any_layout() {
    let mut random = Rng::with_seed(24);
    for _ in 0..200 {
        let mut body: Vec<_> = (0..20).map(|_| random_statement(&mut random)).collect();
        for _ in 0..random.u32(..4) {
            let open = random.usize(..body.len());
            body.insert(random.usize(open..body.len()), (Statement::CloseScope, vec!["}".into()]));
            body.insert(open, (Statement::OpenScope, vec!["{".into()]));
        }
        let (statements, tokens): (Vec<_>, Vec<_>) = body.into_iter().unzip();
        let spaced = tokens.concat().into_iter().map(|token| token + random.choice(GAPS).unwrap());
        let ptx = format!(".version 8.0\n.entry k() {{{}}}", spaced.collect::<String>());
        assert_eq!(parse(&ptx).unwrap().definition("k").unwrap().statements(), statements, "{ptx}");
    }
}

#[test]
fn what_is_printed_is_read_as_the_same_module() {
    for ptx in RECORDED {
        let module = parse(ptx).unwrap();
        let kernels = module.functions().filter(|function| function.is_kernel());
        assert_eq!(kernels.count(), ptx.matches(".entry ").count());
        assert_eq!(parse(&module.to_string()).unwrap(), module);
    }
}

#[test]
fn a_kernel_keeps_the_functions_that_it_reaches_and_no_others() {
    let mut module = parse(RECORDED[2]).unwrap();
    module.keep_only("calls");
    let mut names: Vec<_> = module.functions().map(|function| function.name.as_str()).collect();
    names.sort();
    names.dedup();
    assert_eq!(names, ["calls", "pick", "twice"]);
}

#[test]
fn a_fault_is_reported_with_its_line() {
    let message = |ptx| parse(ptx).unwrap_err().to_string();
    let unfinished = message(".version 8.0\n/*\n*/\n.entry k() {\nadd.s32 %r1,, 2;\n}");
    assert_eq!(unfinished, "line 5 of the PTX cannot be read: a list has a gap");
    assert!(message("\x7fELF").contains("does not start with .version"));
    assert!(message(".version 8.0\n.entry k() { ret;").contains("no end"));
}

#[test]
fn damaged_ptx_is_read_or_refused_without_a_panic() {
    let mut module = parse(RECORDED[2]).unwrap();
    module.keep_only("calls");
    let (whole, mut random, mut refused) = (module.to_string(), Rng::with_seed(24), 0);
    for _ in 0..300 {
        let mut characters: Vec<char> = whole.chars().collect();
        let start = random.usize(..characters.len() - 8);
        let damage = random.choice("{}[]();,:@.\"/*\\é\n0".chars().collect::<Vec<_>>());
        characters.splice(start..start + random.usize(..8), damage);
        let damaged = parse(&String::from_iter(characters));
        refused +=
            u32::from(damaged.and_then(|module| instrument(&module, &facts("calls"))).is_err());
    }
    assert!((30..300).contains(&refused), "{refused}");
}
