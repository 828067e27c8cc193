//! The budget file, in RON.

use std::cell::Cell;
use std::fmt;

use ron::value::RawValue;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};

use super::judge::Limit;
use super::{Budget, BudgetError, BudgetLines, BudgetProblem, Budgets, Rule};
use crate::base::text::suggestion;
use crate::base::units::parse_share;

const TASKS: &str = "tasks";
const ACCEPT_UNOBSERVED: &str = "accept_unobserved";

/// The entries of a struct or a map in their order, repeats included, with their values unread.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Collect;
        impl<'de> Visitor<'de> for Collect {
            type Value = Entries<'de>;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list of `key: value`")
            }
            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok(Entries(Vec::new()))
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose())
                    .collect::<Result<_, _>>()
                    .map(Entries)
            }
        }
        deserializer.deserialize_any(Collect)
    }
}

/// Reads values out of the file's text, and knows which line each is on.
struct LineTracker<'a> {
    text: &'a str,
    line: Cell<usize>,
}

impl<'a> LineTracker<'a> {
    /// Moves on to `value`, which is a part of the text.
    fn seek(&self, value: &RawValue) {
        let offset =
            value.trim().get_ron().as_ptr().addr().saturating_sub(self.text.as_ptr().addr());
        self.line.set(1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count());
    }

    fn error(&self, problem: BudgetProblem) -> BudgetError {
        BudgetError { line: Some(self.line.get()), problem }
    }

    fn entries(&self, ron: &'a str) -> Result<Vec<(String, &'a RawValue)>, BudgetError> {
        let Entries(entries) = ron::from_str(ron).map_err(|error: ron::error::SpannedError| {
            self.line.set(self.line.get() + error.span.end.line - 1);
            let problem = match error.code {
                ron::Error::ExceededRecursionLimit => "its brackets nest too deep".into(),
                code => code.to_string(),
            };
            self.error(BudgetProblem::Syntax(problem))
        })?;
        for (index, (key, value)) in entries.iter().enumerate() {
            if entries[..index].iter().any(|(earlier, _)| earlier == key) {
                self.seek(value);
                return Err(self.error(BudgetProblem::Repeated(key.clone())));
            }
        }
        Ok(entries)
    }
}

/// A string's content, or any other value as it is written.
fn plain(value: &RawValue) -> String {
    let string = value.into_rust().ok().or_else(|| value.into_rust().ok().flatten());
    string.unwrap_or_else(|| value.trim().get_ron().into())
}

impl Budgets {
    pub(crate) fn parse(text: &str) -> Result<Self, BudgetError> {
        let text = &text.replace("\r\n", "\n").replace('\r', "\n");
        let tracker = LineTracker { text, line: Cell::new(1) };
        let mut budgets = Self::default();
        for (key, value) in tracker.entries(text)? {
            tracker.seek(value);
            match key.as_str() {
                TASKS => budgets.read_tasks(&tracker, value)?,
                ACCEPT_UNOBSERVED => {
                    budgets.accept_unobserved = plain(value);
                    parse_share(&budgets.accept_unobserved)
                        .map_err(|cause| tracker.error(cause.into()))?;
                }
                _ => return Err(tracker.error(no_such_key(key, &[TASKS, ACCEPT_UNOBSERVED]))),
            }
        }
        if budgets.list.is_empty() {
            return Err(tracker.error(BudgetProblem::NoBudget));
        }
        Ok(budgets)
    }

    fn read_tasks<'a>(
        &mut self,
        tracker: &LineTracker<'a>,
        tasks: &'a RawValue,
    ) -> Result<(), BudgetError> {
        for (task, rules) in tracker.entries(tasks.trim().get_ron())? {
            tracker.seek(rules);
            let task_line = tracker.line.get();
            let rules = tracker.entries(rules.trim().get_ron())?;
            if rules.is_empty() {
                return Err(tracker.error(BudgetProblem::NoLimit(task)));
            }
            for (key, value) in rules {
                tracker.seek(value);
                let Some(&(_, rule)) = Rule::ALL.iter().find(|(known, _)| *known == key) else {
                    return Err(tracker.error(no_such_key(key, &Rule::ALL.map(|(key, _)| key))));
                };
                let lines = Some(BudgetLines { task: task_line, key: tracker.line.get() });
                let budget = Budget { task: task.clone(), rule, limit: plain(value), lines };
                if let Err(cause) = Limit::parse(&budget) {
                    let limit = budget.limit;
                    return Err(tracker.error(BudgetProblem::BadLimit { rule, limit, cause }));
                }
                self.list.push(budget);
            }
        }
        Ok(())
    }

    pub(crate) fn to_ron(&self) -> String {
        let quoted = |text: &str| ron::to_string(text.trim()).unwrap_or_default();
        let entry = |budget: &Budget| match budget.rule {
            Rule::MinRuns => format!("min_runs: {}", budget.limit.trim()),
            rule => format!("{}: {}", rule.key(), quoted(&budget.limit)),
        };
        let mut out = String::from("(\n");
        if !self.accept_unobserved.trim().is_empty() {
            out += &format!("    {ACCEPT_UNOBSERVED}: {},\n", quoted(&self.accept_unobserved));
        }
        out += &format!("    {TASKS}: {{\n");
        for (index, Budget { task, .. }) in self.list.iter().enumerate() {
            if self.list[..index].iter().all(|earlier| earlier.task != *task) {
                let of_task = self.list.iter().filter(|budget| budget.task == *task);
                let entries: Vec<_> = of_task.map(entry).collect();
                out += &format!("        {}: ({}),\n", quoted(task), entries.join(", "));
            }
        }
        out + "    },\n)\n"
    }
}

fn no_such_key(key: String, known: &[&str]) -> BudgetProblem {
    BudgetProblem::NoSuchKey { suggestion: suggestion(&key, known.iter().copied()), key }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = include_str!("../../../tests/fixtures/budgets-v1.ron");

    #[test]
    fn version_1_opens_whole_and_is_written_back_the_same() {
        let budgets = Budgets::parse(VERSION_1).unwrap();
        assert_eq!(
            (budgets.list.len(), budgets.accept_unobserved.as_str()),
            (Rule::ALL.len(), "0.5%")
        );
        assert_eq!(budgets.to_ron(), VERSION_1);
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        let error = |body: &str| {
            Budgets::parse(&format!("// a comment\r\n(\r\n{body}\r\n)")).unwrap_err().to_string()
        };
        for (body, expected) in [
            (
                "tasks: {\n\"a\": (\n// max_excution\nmax_excution: \"1us\") }",
                "line 6: there is no key \"max_excution\". Did you mean \"max_execution\"?",
            ),
            ("task: {}", "line 3: there is no key \"task\". Did you mean \"tasks\"?"),
            (
                "tasks: { \"a\": (max_latency: 40) }",
                "line 3: max_latency is \"40\": write a time with its unit",
            ),
            (
                "tasks: { \"a\": (min_runs: 1),\n\"a\": (min_runs: 2) }",
                "line 4: \"a\" is there twice",
            ),
            ("tasks: { \"a\": () }", "line 3: \"a\" has no limit"),
            ("tasks: {}", "line 3: there is no budget"),
            (&format!("tasks: {}", "[".repeat(999)), "line 3: its brackets nest too deep"),
            ("accept_unobserved: 5,", "line 3: write a share like 1%"),
            ("tasks: {\n\"a\": (min_runs: 1 max_load: \"1%\") }", "line 4: "),
        ] {
            assert!(error(body).starts_with(expected), "{}", error(body));
        }
    }
}
