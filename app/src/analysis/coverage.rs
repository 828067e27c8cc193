//! Which of a firmware's functions, lines and instructions ran inside the ETM windows.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use serde::Serialize;
use swoscope_decoder::etm::{Contradiction, Walk, Window};
use swoscope_decoder::firmware::{Elf, Flow, Location, Program};

use crate::base::text::{counted, escape_controls, grouped, percent};
use crate::ingest::Sink;

/// A damaged window now and then is the link's doing. With one in this many, it is the ELF's.
const WRONG_ELF_ONE_IN: u64 = 4;

/// A firmware's instructions, and the source line of each.
#[derive(Debug)]
pub(crate) struct Disassembly {
    pub(crate) program: Program,
    files: Vec<String>,
    lines: Vec<Option<LineId>>,
}

/// A file's place in [`Disassembly::files`], and a line in it.
type LineId = (usize, u32);

impl Disassembly {
    pub(crate) fn of(elf: &Elf) -> Self {
        let program = Program::of(elf);
        let mut files = Vec::new();
        let mut numbers = BTreeMap::new();
        let lines = program.instructions().iter().map(|instruction| {
            let Location { file, line } = elf.places().place(instruction.address)?.location?;
            let number = *numbers.entry(file).or_insert_with_key(|file| {
                files.push(file.clone());
                files.len() - 1
            });
            (line > 0).then_some((number, line))
        });
        let lines = lines.collect();
        Self { program, files, lines }
    }

    pub(crate) fn line_of(&self, instruction: usize) -> Option<(&str, u32)> {
        self.lines[instruction].map(|(file, line)| (self.files[file].as_str(), line))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Covered {
    pub(crate) covered: u64,
    pub(crate) total: u64,
}

impl Covered {
    fn of(hits: impl IntoIterator<Item = u64>) -> Self {
        hits.into_iter().fold(Self::default(), |tally, hits| Self {
            covered: tally.covered + u64::from(hits > 0),
            total: tally.total + 1,
        })
    }

    pub(crate) fn share(self) -> Option<f64> {
        (self.total > 0).then(|| self.covered as f64 / self.total as f64)
    }

    /// `3 of 40`.
    pub(crate) fn label(self) -> String {
        match self.total {
            0 => "-".into(),
            total => format!("{} of {}", grouped(self.covered), grouped(total)),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct FunctionCoverage {
    pub(crate) name: String,
    pub(crate) location: Option<Location>,
    /// Calls that began inside a window.
    pub(crate) entries: u64,
    pub(crate) instructions: Covered,
    pub(crate) lines: Covered,
}

/// The windows that the figures speak for.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct WindowCounts {
    pub(crate) total: u64,
    pub(crate) used: u64,
    /// Those of the used ones that begin or end at a loss.
    pub(crate) cut: u64,
    pub(crate) contradicting: u64,
    pub(crate) instructions_traced: u64,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum CoverageError {
    #[error(
        "this is not the ELF that was traced: it contradicts {} of {}. In the first, {first}. Give the ELF that the target was flashed with",
        grouped(.windows.contradicting),
        counted(.windows.total, "window")
    )]
    WrongElf { windows: WindowCounts, first: Contradiction },
    #[error(
        "the ELF has no function symbols, so its code cannot be told from its data. Give the ELF as it was before stripping"
    )]
    Stripped,
}

/// The counts, while windows are being added.
pub(crate) struct CoverageCounter<'a> {
    code: &'a Disassembly,
    hits: Vec<u64>,
    entries: Vec<u64>,
    windows: WindowCounts,
    contradiction: Option<Contradiction>,
}

impl<'a> CoverageCounter<'a> {
    pub(crate) fn new(code: &'a Disassembly) -> Self {
        let hits = vec![0; code.program.instructions().len()];
        let entries = vec![0; code.program.functions().len()];
        Self { code, hits, entries, windows: WindowCounts::default(), contradiction: None }
    }

    pub(crate) fn add(&mut self, window: &Window, times: u64) {
        self.windows.total += times;
        let walk = match Walk::of(window, &self.code.program) {
            Ok(walk) => walk,
            Err(contradiction) => {
                self.contradiction.get_or_insert(contradiction);
                self.windows.contradicting += times;
                return;
            }
        };
        self.windows.used += times;
        self.windows.cut += times * u64::from(!window.is_whole());
        self.windows.instructions_traced += times * walk.steps.len() as u64;
        for step in &walk.steps {
            // A branch that is not taken has done its work. A skipped store has not.
            let is_branch = self.code.program.instructions()[step.instruction].flow != Flow::Next;
            self.hits[step.instruction] += times * u64::from(!step.is_skipped || is_branch);
        }
        for frame in walk.frames.iter().filter(|frame| frame.is_entered) {
            if let Some(function) = frame.function {
                self.entries[function] += times;
            }
        }
    }

    /// Says why not, when the windows cannot have come from this code.
    pub(crate) fn finish(self) -> Result<Coverage, CoverageError> {
        let Self { code, hits, entries, windows, contradiction } = self;
        if let Some(contradiction) = contradiction
            && windows.contradicting * WRONG_ELF_ONE_IN >= windows.total
        {
            return Err(CoverageError::WrongElf { windows, first: contradiction });
        }
        let mut own = vec![(Vec::new(), BTreeMap::new()); entries.len()];
        let mut lines = BTreeMap::<LineId, u64>::new();
        for (index, instruction) in code.program.instructions().iter().enumerate() {
            // What lies between functions is padding.
            let Some(function) = instruction.function else { continue };
            own[function].0.push(hits[index]);
            let Some(line) = code.lines[index] else { continue };
            for lines in [&mut own[function].1, &mut lines] {
                let most = lines.entry(line).or_insert(0);
                *most = hits[index].max(*most);
            }
        }
        let functions = code.program.functions().iter().zip(own).zip(entries);
        let mut functions: Vec<_> = functions
            .filter(|((_, (hits, _)), _)| !hits.is_empty())
            .map(|((function, (hits, lines)), entries)| FunctionCoverage {
                name: function.name.clone(),
                location: function.location.clone(),
                entries,
                instructions: Covered::of(hits),
                lines: Covered::of(lines.into_values()),
            })
            .collect();
        if functions.is_empty() {
            return Err(CoverageError::Stripped);
        }
        functions.sort_by(|a, b| {
            let a = a.instructions;
            let b = b.instructions;
            (a.covered * b.total).cmp(&(b.covered * a.total)).then(b.total.cmp(&a.total))
        });
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for ((file, line), hits) in lines {
            files.entry(code.files[file].clone()).or_default().push((line, hits));
        }
        Ok(Coverage { windows, functions, files })
    }
}

impl Sink for CoverageCounter<'_> {
    fn etm_windows(&mut self, windows: &[Window]) {
        for window in windows {
            self.add(window, 1);
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Coverage {
    pub(crate) windows: WindowCounts,
    /// The least covered first, and of those the largest.
    pub(crate) functions: Vec<FunctionCoverage>,
    /// Each file's lines that have code, and how often the busiest instruction of each ran.
    pub(crate) files: BTreeMap<String, Vec<(u32, u64)>>,
}

impl Coverage {
    pub(crate) fn of(
        code: &Disassembly,
        paths: &[(Arc<Window>, u64)],
    ) -> Result<Self, CoverageError> {
        let mut counter = CoverageCounter::new(code);
        for (window, times) in paths {
            counter.add(window, *times);
        }
        counter.finish()
    }

    pub(crate) fn totals(&self) -> [(&'static str, Covered); 3] {
        let each = || self.functions.iter().map(|function| function.instructions);
        let instructions = Covered {
            covered: each().map(|tally| tally.covered).sum(),
            total: each().map(|tally| tally.total).sum(),
        };
        [
            ("Functions", Covered::of(each().map(|tally| tally.covered))),
            ("Lines", Covered::of(self.files.values().flatten().map(|&(_, hits)| hits))),
            ("Instructions", instructions),
        ]
    }

    /// `Lines 3 of 40 (7.5%)`, and so on.
    pub(crate) fn summary(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.totals().into_iter().map(|(name, tally)| match tally.share() {
            Some(share) => (name, format!("{} ({})", tally.label(), percent(share))),
            None => (name, "unknown: the ELF has no debug info".into()),
        })
    }

    /// What the figures speak for.
    pub(crate) fn scope(&self) -> String {
        let WindowCounts { used, cut, contradicting, instructions_traced, .. } = self.windows;
        let mut text = format!(
            "This speaks for {} with {} in all. Code outside them may have run too.",
            counted(used, "ETM window"),
            counted(instructions_traced, "instruction")
        );
        if cut > 0 {
            text += &format!(" Trace is missing at an end of {}.", grouped(cut));
        }
        if contradicting > 0 {
            text += &format!(" Left out for contradicting the ELF: {}.", grouped(contradicting));
        }
        text
    }

    /// A tracefile, as `geninfo` writes them.
    pub(crate) fn lcov(&self) -> String {
        let mut out = String::new();
        for (file, lines) in &self.files {
            let _ = writeln!(out, "TN:\nSF:{}", escape_controls(file));
            // Instances of a generic function can have one name, which lcov allows only once.
            let mut functions = BTreeMap::<String, (u32, u64)>::new();
            for function in &self.functions {
                if let Some(at) = function.location.as_ref().filter(|at| &at.file == file) {
                    // A window can begin inside a function, which has then been entered.
                    let entries = function.entries.max(function.instructions.covered.min(1));
                    let name = escape_controls(&function.name).replace(',', ";");
                    functions.entry(name).or_insert((at.line, 0)).1 += entries;
                }
            }
            out.extend(functions.iter().map(|(name, (line, _))| format!("FN:{line},{name}\n")));
            out.extend(functions.iter().map(|(name, (_, hits))| format!("FNDA:{hits},{name}\n")));
            let Covered { covered, total } = Covered::of(functions.values().map(|&(_, hits)| hits));
            let _ = writeln!(out, "FNF:{total}\nFNH:{covered}");
            out.extend(lines.iter().map(|(line, hits)| format!("DA:{line},{hits}\n")));
            let Covered { covered, total } = Covered::of(lines.iter().map(|&(_, hits)| hits));
            let _ = writeln!(out, "LF:{total}\nLH:{covered}\nend_of_record");
        }
        out
    }
}
