//! What Linux says of a process.

use std::time::Duration;

/// A size from the process's status, such as `VmRSS`, in bytes. `None` once it has ended.
pub(super) fn memory(pid: u32, key: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(key))?;
    Some(line.split_whitespace().nth(1)?.parse::<u64>().ok()? * 1024)
}
