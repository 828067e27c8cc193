//! Choosing the function that a live ETM traces.

use swoscope_capture::TracedFunction;
use swoscope_decoder::firmware::{Function, Names, Program, TaskKind};

use crate::text::suggestion;

pub(crate) const BANDWIDTH_WARNING: &str = "Instruction trace shares the SWO link and is far \
    faster than it. A function that runs for more than some hundred instructions at a time loses \
    parts of its windows, and task events may be lost too. Choose a short one that runs seldom.";

pub(crate) fn of(program: &Program, function: &Function) -> TracedFunction {
    TracedFunction::new(function.name.as_str(), function.code.start, program.exits(function))
}

/// `name` is a function's whole path, the end of it, its address, or a task that was inlined.
pub(crate) fn named(
    program: &Program,
    names: &Names,
    name: &str,
) -> Result<TracedFunction, String> {
    let (name, functions) = (name.trim(), program.functions());
    let address = name.strip_prefix("0x").and_then(|hex| u32::from_str_radix(hex, 16).ok());
    let is_exact = |function: &&Function| {
        function.name == name || address.map(|bits| bits & !1) == Some(function.code.start.0)
    };
    let mut found: Vec<_> = functions.iter().filter(is_exact).collect();
    if found.is_empty() {
        found.extend(functions.iter().filter(|f| f.name.ends_with(&format!("::{name}"))));
    }
    if let Some((task, handler)) = names
        .task(name)
        .filter(|_| found.is_empty())
        .and_then(|task| Some((task, task.interrupt.as_ref()?)))
    {
        if task.kind == TaskKind::Software {
            return Err(format!(
                "{name:?} is inlined into its dispatcher. Trace {handler}, or a function that the task calls"
            ));
        }
        found.extend(functions.iter().filter(|function| function.name == *handler));
    }
    match found[..] {
        [function] => Ok(of(program, function)),
        [] => Err(format!(
            "the ELF has no function {name:?}. If it was inlined, mark it #[inline(never)] or trace its caller.{}",
            suggestion(name, functions.iter().map(|function| function.name.as_str()))
        )),
        _ => {
            let each = found.iter().take(5).map(|f| format!("{} at {}", f.name, f.code.start));
            let each = each.collect::<Vec<_>>().join(", ");
            Err(format!("{name:?} could be {each}. Give the whole name, or the address"))
        }
    }
}
