use super::{markdown, text};
use crate::report::{Block, Document, Table, Tone};

fn sample() -> Document {
    let mut document = Document::new("Empty");
    document.fact("No value", "");
    document.heading("a\n*b*");
    document.fact("Name", "\x1b[2J\n<i>");
    document.items(Tone::Plain, ["@all"]);
    let mut table = Table::of_figures(&["NAME", "UNUSED"], &["N"]);
    table.push(["漢字漢", "", "10"].map(String::from));
    table.push(["a\n|", "", "2"].map(String::from));
    document.table(table);
    document.push(Block::Code("```\n\tx\x07".into(), 7));
    document
}

#[test]
fn text_keeps_its_columns_and_has_no_controls_or_empty_parts() {
    let expected = "a *b*\n  Name        ?[2J\n              <i>\n  @all\n\
                    NAME     N\n漢字漢  10\na |      2\n  7  ```\n  8      x?\n";
    assert_eq!(text::render(&sample()), expected);
}

#[test]
fn markdown_keeps_names_as_text() {
    let expected = "**a<br>\\*b\\***\n\n- Name: ?\\[2J<br>\\<i\\>\n- \\@<!-- -->all\n\n\
                    | NAME | N |\n| --- | --: |\n| 漢字漢 | 10 |\n| a \\| | 2 |\n\n\
                    ```text\n7  ```\n8      x?\n```\n";
    assert_eq!(markdown::render(&sample()), expected);
}
