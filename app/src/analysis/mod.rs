//! Runs in, numbers out, with how far each can be trusted.

mod distribution;
mod quality;
mod statistics;

pub(crate) use distribution::{Distribution, Figures};
pub(crate) use quality::{
    Confidence, MISMATCH, Quality, Reason, cause_key, cause_label, cause_story,
};
pub(crate) use statistics::Statistics;
