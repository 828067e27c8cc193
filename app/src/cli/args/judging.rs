//! The flags of the verbs that judge a trace's timing.

use std::path::PathBuf;

use super::{RangeArgs, TraceArgs, TraceOptions};
use crate::analysis::chains::ChainName;
use crate::analysis::schedule::WhatIf;
use crate::base::units::parse_share;

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Report {
    /// Print JSON instead of tables
    #[arg(long)]
    pub(in crate::cli) json: bool,
    /// Print Markdown that fits a pull request
    #[arg(long, conflicts_with = "json")]
    pub(in crate::cli) markdown: bool,
    /// Also write one page with a drawn timeline around each finding; - is standard output, instead of the tables
    #[arg(long, value_name = "FILE")]
    pub(in crate::cli) html: Option<PathBuf>,
    /// Replace that file even if it is not an earlier report
    #[arg(long, requires = "html")]
    pub(in crate::cli) force: bool,
    /// Timing budgets, which are findings where they are broken [default: those set for this trace in the window]
    #[arg(long, value_name = "FILE")]
    pub(in crate::cli) budgets: Option<PathBuf>,
    /// Tasks, threads, spans or written variables in order, whose latency to report. Repeat it for more
    #[arg(long, value_name = "A,B[,C…]", value_parser = ChainName::parse)]
    pub(in crate::cli) chain: Vec<ChainName>,
    /// An earlier trace, to report what has changed since
    #[arg(long, value_name = "TRACE")]
    pub(in crate::cli) baseline: Option<PathBuf>,
    /// The least change from it to report [default: 5%]
    #[arg(long, value_name = "SHARE", requires = "baseline", value_parser = parse_tolerance)]
    pub(in crate::cli) max_regression: Option<f64>,
    /// As for schedule, which the HTML and the Markdown have
    #[arg(long, value_name = "TASK.KEY=VALUE", conflicts_with = "json", value_parser = WhatIf::parse)]
    pub(in crate::cli) what_if: Vec<WhatIf>,
    #[command(flatten)]
    pub(in crate::cli) range: RangeArgs,
    #[command(flatten)]
    pub(in crate::cli) trace: TraceArgs,
}

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Check {
    /// The budgets, in RON: (tasks: { "control": (max_execution: "40us") })
    #[arg(long, value_name = "FILE")]
    pub(in crate::cli) budgets: PathBuf,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub(in crate::cli) junit: Option<PathBuf>,
    /// Replace that file even if it is not an earlier result
    #[arg(long, requires = "junit")]
    pub(in crate::cli) force: bool,
    /// Print JSON instead of a table
    #[arg(long)]
    pub(in crate::cli) json: bool,
    #[command(flatten)]
    pub(in crate::cli) range: RangeArgs,
    #[command(flatten)]
    pub(in crate::cli) trace: TraceArgs,
}

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Compare {
    /// The trace to compare against
    pub(in crate::cli) old: PathBuf,
    /// The trace to compare
    pub(in crate::cli) new: PathBuf,
    /// Fail where a time is proved to be worse by more than this, such as 10%
    #[arg(long, value_name = "SHARE", value_parser = parse_tolerance)]
    pub(in crate::cli) max_regression: Option<f64>,
    /// A chain whose latency to compare too, such as adc,control. Repeat it for more
    #[arg(long, value_name = "A,B[,C…]", value_parser = ChainName::parse)]
    pub(in crate::cli) chain: Vec<ChainName>,
    /// A task that is not to decide the result. Repeat it for more
    #[arg(long, value_name = "TASK", requires = "max_regression")]
    pub(in crate::cli) skip: Vec<String>,
    /// Also write that result as JUnit XML
    #[arg(long, value_name = "FILE", requires = "max_regression")]
    pub(in crate::cli) junit: Option<PathBuf>,
    /// Replace that file even if it is not an earlier result
    #[arg(long, requires = "junit")]
    pub(in crate::cli) force: bool,
    /// Print JSON instead of tables
    #[arg(long)]
    pub(in crate::cli) json: bool,
    #[command(flatten)]
    pub(in crate::cli) range: RangeArgs,
    #[command(flatten)]
    pub(in crate::cli) options: TraceOptions,
}

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Schedule {
    /// Take a task's period, execution, deadline, priority or jitter to be this, such as control.period=2kHz. Repeat it for more
    #[arg(long, value_name = "TASK.KEY=VALUE", value_parser = WhatIf::parse)]
    pub(in crate::cli) what_if: Vec<WhatIf>,
    /// Timing budgets, whose max_response is a deadline [default: those set for this trace in the window]
    #[arg(long, value_name = "FILE")]
    pub(in crate::cli) budgets: Option<PathBuf>,
    /// Print JSON instead of tables
    #[arg(long)]
    pub(in crate::cli) json: bool,
    #[command(flatten)]
    pub(in crate::cli) range: RangeArgs,
    #[command(flatten)]
    pub(in crate::cli) trace: TraceArgs,
}

/// It can be over 100%.
fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    let percent =
        text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    let share = percent.map(|percent| percent / 100.0).or_else(|| parse_share(text).ok());
    share.filter(|share| share.is_finite() && *share >= 0.0).ok_or("write a share like 10%")
}
