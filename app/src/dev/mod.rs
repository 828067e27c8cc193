//! What only the tests, the benchmarks and the fuzzer use. The product never does.

#[cfg(feature = "benchmarks")]
pub(crate) mod benchmarks;
#[cfg(any(test, feature = "benchmarks"))]
#[cfg_attr(not(feature = "benchmarks"), allow(dead_code))]
pub(crate) mod busy_firmware;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
#[cfg(test)]
mod rooms;
#[cfg(test)]
pub(crate) mod task_sets;
#[cfg(test)]
pub(crate) mod testing;
