//! What a trigger waits for, and how it is written.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use swoscope_decoder::Width;
use swoscope_decoder::firmware::ValueKind;

use crate::analysis::Language;
use crate::analysis::budgets::{Budget, BudgetProblem, Budgets, Rule, Scope};
use crate::base::text::suggestion;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ConditionError {
    #[error(
        "write a trigger like fault, log:panic, 'value:SPEED>2900' or budget:control.max_latency=10us"
    )]
    UnknownForm,
    #[error("give the text to look for, like log:panic")]
    NoText,
    #[error(
        "compare a watched variable with a value, like SPEED>2900 or STATE==Fault. In a shell, put it in quotes"
    )]
    NoComparison,
    #[error("write a budget like control.max_latency=10us")]
    NoBudget,
    #[error("there is no budget key {key:?}.{suggestion}")]
    NoSuchKey { key: String, suggestion: String },
    #[error(transparent)]
    Budget(#[from] BudgetProblem),
}

/// Why a condition that is well written cannot be met in a trace.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Obstacle {
    #[error(transparent)]
    Budget(#[from] BudgetProblem),
    #[error("{}", .0.no_ready_mark())]
    NoReadyMark(Language),
    #[error("{name:?} is not watched. The trace's values are: {}", if .known.is_empty() { "none".into() } else { .known.join(", ") })]
    NotWatched { name: String, known: Vec<String> },
    #[error("{0:?} is no longer watched")]
    NoLongerWatched(String),
    #[error("{name} is never {word:?}.{suggestion}")]
    NoSuchValue { name: String, word: String, suggestion: String },
    #[error("this version does not know it")]
    Unreadable,
}

/// Each sign, with the orderings that satisfy it. Longer signs come before their first characters.
const SIGNS: [(&str, &[Ordering]); 7] = [
    ("==", &[Ordering::Equal]),
    ("!=", &[Ordering::Less, Ordering::Greater]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("=", &[Ordering::Equal]),
    ("<", &[Ordering::Less]),
    (">", &[Ordering::Greater]),
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Condition {
    Fault,
    Budget(Budget),
    Value(ValueTest),
    /// A line that has this text, in any case.
    Log(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ValueTest {
    pub(crate) name: String,
    sign: (&'static str, &'static [Ordering]),
    operand: String,
    /// `None` for a word, such as `true` or an enum's variant.
    number: Option<f64>,
}

impl ValueTest {
    fn parse(text: &str) -> Result<Self, ConditionError> {
        let (name, rest) =
            text.split_at(text.find(['<', '>', '=', '!']).ok_or(ConditionError::NoComparison)?);
        let sign = SIGNS
            .into_iter()
            .find(|(sign, _)| rest.starts_with(sign))
            .ok_or(ConditionError::NoComparison)?;
        let name = name.trim();
        let operand = rest[sign.0.len()..].trim();
        let digits = operand.to_lowercase().replace('_', "");
        let number = match digits.strip_prefix("0x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok().map(f64::from),
            None => digits.parse().ok().filter(|number: &f64| number.is_finite()),
        };
        let is_word =
            operand.starts_with(char::is_alphabetic) && ["=", "==", "!="].contains(&sign.0);
        if name.is_empty() || !(number.is_some() || is_word) {
            return Err(ConditionError::NoComparison);
        }
        Ok(Self { name: name.into(), sign, operand: operand.into(), number })
    }

    /// Says why no value of this kind can equal a word.
    pub(super) fn check(&self, kind: &ValueKind) -> Result<(), Obstacle> {
        let words: Vec<&str> = match kind {
            _ if self.number.is_some() => return Ok(()),
            ValueKind::Bool => vec!["false", "true"],
            ValueKind::Enum(variants) => variants.values().map(String::as_str).collect(),
            _ => Vec::new(),
        };
        if words.iter().any(|word| word.eq_ignore_ascii_case(&self.operand)) {
            return Ok(());
        }
        let suggestion = suggestion(&self.operand, words.into_iter());
        Err(Obstacle::NoSuchValue {
            name: self.name.clone(),
            word: self.operand.clone(),
            suggestion,
        })
    }

    pub(super) fn holds(&self, kind: &ValueKind, width: Width, bits: u32) -> bool {
        let ordering = match self.number {
            // 0.1 has to equal the nearest `f32`.
            Some(number) if *kind == ValueKind::Float => {
                kind.number(width, bits).partial_cmp(&f64::from(number as f32))
            }
            Some(number) => kind.number(width, bits).partial_cmp(&number),
            None => Some(kind.text(width, bits).to_lowercase().cmp(&self.operand.to_lowercase())),
        };
        ordering.map_or(self.sign.0 == "!=", |ordering| self.sign.1.contains(&ordering))
    }
}

impl Condition {
    /// One for each budget that a single run can break.
    pub(crate) fn of_budgets(budgets: &Budgets) -> impl Iterator<Item = Self> {
        let on_runs = budgets.list.iter().filter(|budget| budget.check_for_runs().is_ok());
        on_runs.map(|budget| Self::Budget(Budget { lines: None, ..budget.clone() }))
    }
}

fn parse_budget(text: &str) -> Result<Budget, ConditionError> {
    let parts =
        text.rsplit_once('=').and_then(|(left, limit)| Some((left.rsplit_once('.')?, limit)));
    let ((task, key), limit) = parts.ok_or(ConditionError::NoBudget)?;
    let Some(&(_, rule)) =
        Rule::ALL.iter().find(|(known, _)| known.eq_ignore_ascii_case(key.trim()))
    else {
        let suggestion = suggestion(key, Rule::ALL.iter().map(|rule| rule.0));
        return Err(ConditionError::NoSuchKey { key: key.into(), suggestion });
    };
    let budget = Budget {
        scope: Scope::Task,
        task: task.trim().into(),
        rule,
        limit: limit.trim().into(),
        lines: None,
    };
    budget.check_for_runs()?;
    Ok(budget)
}

impl FromStr for Condition {
    type Err = ConditionError;

    fn from_str(text: &str) -> Result<Self, ConditionError> {
        let (kind, rest) = text.split_once(':').unwrap_or((text, ""));
        match (kind.trim().to_lowercase().as_str(), rest.trim()) {
            ("fault", "") => Ok(Self::Fault),
            ("log", "") => Err(ConditionError::NoText),
            ("log", text) => Ok(Self::Log(text.to_lowercase())),
            ("value", test) => ValueTest::parse(test).map(Self::Value),
            ("budget", budget) => parse_budget(budget).map(Self::Budget),
            _ => Err(ConditionError::UnknownForm),
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fault => f.write_str("fault"),
            Self::Budget(Budget { task, rule, limit, .. }) => {
                write!(f, "budget:{task}.{}={limit}", rule.key())
            }
            Self::Value(ValueTest { name, sign, operand, .. }) => {
                write!(f, "value:{name}{}{operand}", sign.0)
            }
            Self::Log(text) => write!(f, "log:{text}"),
        }
    }
}
