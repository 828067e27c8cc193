//! What Linux says of a process.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// A size from the process's status, such as `VmRSS`, in bytes. `None` once it has ended.
pub(super) fn memory(pid: u32, key: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(key))?;
    Some(line.split_whitespace().nth(1)?.parse::<u64>().ok()? * 1024)
}

pub(super) fn own_memory(key: &str) -> u64 {
    memory(std::process::id(), key).unwrap_or(0)
}

/// The processor time so far of this process or of this thread.
pub(super) fn cpu_time(of: ClockId) -> Duration {
    clock_gettime(of).try_into().unwrap_or_default()
}
