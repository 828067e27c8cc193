//! Choosing the function that a live ETM traces.

use swoscope_capture::TracedFunction;
use swoscope_decoder::firmware::{Function, Names, Program, TaskKind};

use crate::base::text::suggestion;

pub(crate) const BANDWIDTH_WARNING: &str = "Instruction trace shares the SWO link and is far \
    faster than it. A function that runs for more than some hundred instructions at a time loses \
    parts of its windows, and task events may be lost too. Choose a short one that runs seldom.";

const MAX_LISTED_NAMESAKES: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum FunctionError {
    #[error(
        "{name:?} is inlined into its dispatcher. Trace {dispatcher}, or a function that the task calls"
    )]
    Inlined { name: String, dispatcher: String },
    #[error(
        "the ELF has no function {name:?}. If it was inlined, mark it #[inline(never)] or trace its caller.{suggestion}"
    )]
    NoSuchFunction { name: String, suggestion: String },
    #[error("{name:?} could be {}. Give the whole name, or the address", .candidates.join(", "))]
    Ambiguous { name: String, candidates: Vec<String> },
}

pub(crate) fn of(program: &Program, function: &Function) -> TracedFunction {
    TracedFunction::new(function.name.as_str(), function.code.start, program.exits(function))
}

/// `name` is a function's whole path, the end of it, its address, or a task that was inlined.
pub(crate) fn named(
    program: &Program,
    names: &Names,
    name: &str,
) -> Result<TracedFunction, FunctionError> {
    let name = name.trim();
    let functions = program.functions();
    let address = name.strip_prefix("0x").and_then(|hex| u32::from_str_radix(hex, 16).ok());
    let is_exact = |function: &&Function| {
        function.name == name || address.map(|bits| bits & !1) == Some(function.code.start.0)
    };
    let mut found: Vec<_> = functions.iter().filter(is_exact).collect();
    if found.is_empty() {
        found.extend(functions.iter().filter(|f| f.name.ends_with(&format!("::{name}"))));
    }
    if found.is_empty()
        && let Some(task) = names.task(name)
        && let Some(handler) = &task.interrupt
    {
        if task.kind == TaskKind::Software {
            return Err(FunctionError::Inlined { name: name.into(), dispatcher: handler.clone() });
        }
        found.extend(functions.iter().filter(|function| function.name == *handler));
    }
    match found[..] {
        [function] => Ok(of(program, function)),
        [] => {
            let known = functions.iter().map(|function| function.name.as_str());
            Err(FunctionError::NoSuchFunction {
                name: name.into(),
                suggestion: suggestion(name, known),
            })
        }
        _ => {
            let listed = found.iter().take(MAX_LISTED_NAMESAKES);
            let candidates = listed.map(|f| format!("{} at {}", f.name, f.code.start)).collect();
            Err(FunctionError::Ambiguous { name: name.into(), candidates })
        }
    }
}
