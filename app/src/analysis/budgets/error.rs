//! Why a budget cannot be read, or cannot be applied to a trace.

use super::Rule;
use crate::analysis::chains::ChainError;
use crate::base::units::ParseError;

const EXAMPLE: &str = r#"(tasks: { "control": (max_execution: "40us") })"#;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum BudgetProblem {
    #[error("{0}. Budgets look like {EXAMPLE}")]
    Syntax(String),
    #[error("{0:?} is there twice. Keep one")]
    Repeated(String),
    #[error("there is no key {key:?}.{suggestion}")]
    NoSuchKey { key: String, suggestion: String },
    #[error("there is no budget, so nothing could fail. Write one like {EXAMPLE}")]
    NoBudget,
    #[error("{0:?} has no limit. Give it one, such as max_execution")]
    NoLimit(String),
    #[error("{} is {limit:?}: {cause}", .rule.key())]
    BadLimit { rule: Rule, limit: String, cause: ParseError },
    #[error(transparent)]
    BadNumber(#[from] ParseError),
    #[error(transparent)]
    Chain(#[from] ChainError),
    #[error("accept_missing is {0:?}: write a time such as 500ms, or a share such as 1%")]
    BadAllowance(String),
    #[error("the trace has no task {name:?}.{suggestion}")]
    NoSuchTask { name: String, suggestion: String },
    #[error(
        "a limit in seconds needs the core clock. Give it with --clock, or write the limit in cycles, like 3400cy"
    )]
    NeedsClock,
    #[error("{} is about a whole trace, so no single run breaks it", .0.key())]
    NotOnRuns(Rule),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{problem}", .line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub(crate) struct BudgetError {
    /// Where the budget is from a file.
    pub(crate) line: Option<usize>,
    pub(crate) problem: BudgetProblem,
}
