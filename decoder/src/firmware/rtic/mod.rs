//! What the source of an RTIC app declares. `tolerant` reads either version, and `v1` then asks
//! RTIC 1's own parser.
//!
//! It is given one file's text, and knows nothing of the ELF or of exception numbers.

mod nesting;
mod tolerant;
mod v1;

use std::collections::BTreeSet;

use proc_macro2::TokenStream;

use super::{Dispatcher, Monotonic, Priority, Resource, RticVersion, Task, TaskKind};

const MAX_NESTING: usize = 10_000;
/// The parser gets a stack of its own. This is enough for an unoptimised build too.
const STACK_BYTES_PER_LEVEL: usize = 64 << 10;
const SPARE_LEVELS: usize = 16;

/// An RTIC app, as far as its source could be read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RticApp {
    pub(super) is_found: bool,
    pub(super) version: Option<RticVersion>,
    pub(super) tasks: Vec<Task>,
    pub(super) dispatchers: Vec<Dispatcher>,
    pub(super) monotonics: Vec<Monotonic>,
    pub(super) resources: Vec<Resource>,
    pub(super) shared_with_idle: Vec<String>,
    /// The functions with `#[trace]`, in the order in which RTIC Scope numbers them.
    pub(super) traced: Vec<String>,
    pub(super) mentions_rtic_scope: bool,
    pub(super) notes: Vec<String>,
}

impl RticApp {
    /// Reads one source file, which locations will call `path`. The version is told from the
    /// source; `declared` is what the manifest says, for a source that leaves it open.
    pub fn parse(source: &str, path: &str, declared: Option<RticVersion>) -> Self {
        let mut app =
            Self { mentions_rtic_scope: source.contains("rtic_trace"), ..Self::default() };
        let tokens = match source.parse::<TokenStream>() {
            Ok(tokens) => tokens,
            Err(error) => {
                let line = error.span().start().line;
                app.notes.push(format!("{path} does not parse (line {line}: a bracket, a quote or a character is out of place), so it names no tasks."));
                return app;
            }
        };
        let depth = nesting::max_depth(tokens.clone());
        if depth > MAX_NESTING {
            app.notes.push(format!("{path} nests, or runs on in one statement, for over {MAX_NESTING} tokens, so it was not read."));
            return app;
        }
        stacker::grow((depth + SPARE_LEVELS) * STACK_BYTES_PER_LEVEL, || {
            let Some(module) = tolerant::read(source, tokens, path, &mut app) else { return };
            app.version = app.version.or(declared);
            if app.version == Some(RticVersion::V1) {
                v1::read(module, path, &mut app);
            }
            app.resolve();
        });
        app
    }

    /// Whether the file has an app in it.
    pub fn is_found(&self) -> bool {
        self.is_found
    }

    /// Fills in what RTIC works out: dispatchers and ceilings.
    fn resolve(&mut self) {
        // RTIC's macro runs before `cfg`, so a task that is left out still takes a dispatcher.
        let software = self.tasks.iter().filter(|task| task.kind == TaskKind::Software);
        let priorities: Option<BTreeSet<_>> = software.map(|task| task.priority).collect();
        let levels: Vec<_> =
            priorities.iter().flatten().rev().filter(|priority| priority.0 > 0).collect();
        let mut dispatchers: Vec<_> = self.dispatchers.iter_mut().collect();
        if self.version == Some(RticVersion::V2) {
            dispatchers.reverse();
        }
        for task in self
            .tasks
            .iter()
            .filter(|task| task.kind == TaskKind::Hardware && task.priority.is_none())
        {
            self.notes.push(format!(
                "The priority of {} is not a number, so it is not known.",
                task.name
            ));
        }
        if priorities.is_none() {
            self.notes.push(
                "A software task's priority is not known, so neither are the dispatchers.".into(),
            );
        } else if levels.len() > dispatchers.len() {
            self.notes.push(
                "The app lists fewer dispatchers than its software tasks have priorities.".into(),
            );
        }
        for (dispatcher, &priority) in dispatchers.into_iter().zip(levels) {
            dispatcher.priority = Some(priority);
            for task in &mut self.tasks {
                if task.kind == TaskKind::Software && task.priority == Some(priority) {
                    task.interrupt = Some(dispatcher.interrupt.clone());
                }
            }
        }
        for resource in &mut self.resources {
            resource.used_by_idle = self.shared_with_idle.contains(&resource.name);
            let users = self.tasks.iter().filter(|task| task.shared.contains(&resource.name));
            resource.ceiling = users
                .map(|task| task.priority)
                .try_fold(Priority(0), |max, next| Some(max.max(next?)));
        }
    }
}
