//! The budget file, in RON.

use std::cell::Cell;
use std::fmt;

use ron::value::RawValue;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};

use super::holes::Allowance;
use super::judge::Limit;
use super::{Budget, BudgetError, BudgetLines, BudgetProblem, Budgets, Rule, Scope};
use crate::analysis::chains::ChainName;
use crate::base::text::suggestion;
use crate::base::units::parse_share;

const TASKS: &str = "tasks";
const CHAINS: &str = "chains";
const ACCEPT_MISSING: &str = "accept_missing";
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
                TASKS => budgets.read(Scope::Task, &tracker, value)?,
                CHAINS => budgets.read(Scope::Chain, &tracker, value)?,
                ACCEPT_MISSING => {
                    budgets.accept_missing = plain(value);
                    Allowance::parse(&budgets.accept_missing)
                        .map_err(|problem| tracker.error(problem))?;
                }
                ACCEPT_UNOBSERVED => {
                    budgets.accept_unobserved = plain(value);
                    parse_share(&budgets.accept_unobserved)
                        .map_err(|cause| tracker.error(cause.into()))?;
                }
                _ => {
                    return Err(tracker.error(no_such_key(
                        key,
                        &[TASKS, CHAINS, ACCEPT_UNOBSERVED, ACCEPT_MISSING],
                    )));
                }
            }
        }
        if budgets.list.is_empty() {
            return Err(tracker.error(BudgetProblem::NoBudget));
        }
        Ok(budgets)
    }

    fn read<'a>(
        &mut self,
        scope: Scope,
        tracker: &LineTracker<'a>,
        tasks: &'a RawValue,
    ) -> Result<(), BudgetError> {
        for (task, rules) in tracker.entries(tasks.trim().get_ron())? {
            tracker.seek(rules);
            let task_line = tracker.line.get();
            if scope == Scope::Chain {
                ChainName::parse(&task).map_err(|problem| tracker.error(problem.into()))?;
            }
            let rules = tracker.entries(rules.trim().get_ron())?;
            if rules.is_empty() {
                return Err(tracker.error(BudgetProblem::NoLimit(task)));
            }
            for (key, value) in rules {
                tracker.seek(value);
                let Some((_, rule)) = scope.rules().find(|(known, _)| *known == key) else {
                    let known: Vec<_> = scope.rules().map(|(key, _)| key).collect();
                    return Err(tracker.error(no_such_key(key, &known)));
                };
                let lines = Some(BudgetLines { task: task_line, key: tracker.line.get() });
                let budget = Budget { scope, task: task.clone(), rule, limit: plain(value), lines };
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
        for (key, text) in
            [(ACCEPT_UNOBSERVED, &self.accept_unobserved), (ACCEPT_MISSING, &self.accept_missing)]
        {
            if !text.trim().is_empty() {
                out += &format!("    {key}: {},\n", quoted(text));
            }
        }
        for (key, scope) in [(TASKS, Scope::Task), (CHAINS, Scope::Chain)] {
            let list: Vec<_> = self.list.iter().filter(|budget| budget.scope == scope).collect();
            let mut lines = String::new();
            for (index, Budget { task, .. }) in list.iter().enumerate() {
                if list[..index].iter().all(|earlier| earlier.task != *task) {
                    let of_task = list.iter().copied().filter(|budget| budget.task == *task);
                    let entries: Vec<_> = of_task.map(entry).collect();
                    lines += &format!("        {}: ({}),\n", quoted(task), entries.join(", "));
                }
            }
            if !lines.is_empty() {
                out += &format!("    {key}: {{\n{lines}    }},\n");
            }
        }
        out + ")\n"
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
        assert_eq!((budgets.list.len(), budgets.accept_unobserved.as_str()), (9, "0.5%"));
        assert_eq!(budgets.to_ron(), VERSION_1);
    }

    #[test]
    fn chains_percentiles_and_missing_time_are_written_back() {
        let text = r#"(accept_missing: "1s", tasks: {"a": (p99_latency: "10us")}, chains: {"a,b": (max_latency: "1ms", min_runs: 2)})"#;
        let [mut read, mut again] =
            [text, &Budgets::parse(text).unwrap().to_ron()].map(|it| Budgets::parse(it).unwrap());
        read.forget_lines();
        again.forget_lines();
        assert_eq!((read.list.len(), read.chains().count(), &read), (3, 2, &again));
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
            ("chains: { \"a\": (min_runs: 1) }", "line 3: a chain is 2 to 16 names"),
            (
                "chains: { \"a,b\": (p99_latncy: 1) }",
                "line 3: there is no key \"p99_latncy\". Did you mean \"p99_latency\"?",
            ),
            ("accept_missing: \"300cy\",", "line 3: accept_missing is \"300cy\": write a time"),
            ("tasks: {}", "line 3: there is no budget"),
            (&format!("tasks: {}", "[".repeat(999)), "line 3: its brackets nest too deep"),
            ("accept_unobserved: 5,", "line 3: write a share like 1%"),
            ("tasks: {\n\"a\": (min_runs: 1 max_load: \"1%\") }", "line 4: "),
        ] {
            assert!(error(body).starts_with(expected), "{}", error(body));
        }
    }
}
