//! `report` for a pull request: the findings and the tasks, with the other figures folded away.

use super::tables::{self, Block};
use super::{Contents, NO_FINDINGS, worst_place};
use crate::base::text::{counted, elided, escape_controls, file_name};
use crate::cli::table::Table;
use crate::session::Trace;

/// GitHub takes a comment of 65,536 characters.
const MAX_BYTES: usize = 60_000;
const MAX_TABLE_BYTES: usize = 8000;
const MAX_TEXT_CHARS: usize = 500;

/// So that it is no markup, no link, and no mention of a person or an issue.
fn escaped(text: &str) -> String {
    let mut out = String::new();
    for character in elided(&escape_controls(text), MAX_TEXT_CHARS).chars() {
        if "\\`*_[]<>|&~$#".contains(character) {
            out.push('\\');
        }
        out.push(character);
        if "@#".contains(character) {
            out += "<!---->";
        }
    }
    out.replace("://", "\\://").replace("www.", "www\\.")
}

fn table(table: &Table) -> String {
    let row = |cells: &[String]| {
        let cells: Vec<_> =
            cells.iter().map(|cell| escaped(cell).replacen("  ", "&emsp;", 1)).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let mut out = row(&table.titles);
    out.extend(
        (0..table.titles.len())
            .map(|column| if column < table.text_columns { "|:--" } else { "|--:" }),
    );
    out += "|\n";
    for (index, cells) in table.rows.iter().enumerate() {
        if out.len() > MAX_TABLE_BYTES {
            return out
                + &format!(
                    "\nThat leaves out {}.\n\n",
                    counted((table.rows.len() - index) as u64, "row")
                );
        }
        out += &row(cells);
    }
    out + "\n"
}

fn block(block: &Block) -> String {
    match block {
        Block::Table(cells) => table(cells),
        Block::Remark(text) => escaped(text) + "\n\n",
    }
}

pub(super) fn report(trace: &Trace<impl Sized>, contents: &Contents) -> String {
    let Contents { name, findings, notes, quality } = contents;
    let mut out = format!("### Timing of {}\n\n", escaped(file_name(name)));
    out += &format!(
        "{}. Confidence: **{}**.\n\n",
        escaped(&tables::summary(trace)),
        quality.confidence.label()
    );
    for (number, finding) in (1..).zip(findings) {
        out += &format!(
            "{number}. **{}:** {}{}\n",
            finding.kind.label(),
            escaped(&finding.text),
            worst_place(trace, finding)
        );
    }
    out += &if findings.is_empty() { format!("{NO_FINDINGS}\n\n") } else { "\n".into() };
    if !notes.is_empty() {
        out += &table(&contents.note_table(trace));
    }
    let mut blocks = tables::blocks(trace).into_iter().map(|it| block(&it));
    out.extend(blocks.next());
    out += "<details><summary>How far it can be trusted, and all figures</summary>\n\n";
    let reasons = quality.reasons.iter().map(|reason| {
        format!(
            "- {}\n",
            escaped(format!("{} {}", reason.text, reason.advice.unwrap_or_default()).trim_end())
        )
    });
    for part in reasons.chain(["\n".into()]).chain(blocks) {
        if out.len() + part.len() > MAX_BYTES {
            out += "\nThe rest does not fit. `swoscope report --html` has all of it.\n\n";
            break;
        }
        out += &part;
    }
    out + "</details>\n"
}
