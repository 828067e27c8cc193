//! What Linux says of a process.

use std::time::Duration;

/// A size from the process's status, such as `VmRSS`, in bytes. `None` once it has ended.
pub(super) fn memory(pid: u32, key: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(key))?;
    Some(line.split_whitespace().nth(1)?.parse::<u64>().ok()? * 1024)
}

pub(super) fn own_memory(key: &str) -> u64 {
    memory(std::process::id(), key).unwrap_or(0)
}

/// The processor time so far of `self`, which is this process, or of `thread-self`.
pub(super) fn cpu_time(of: &str) -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let stat = std::fs::read_to_string(format!("/proc/{of}/stat")).unwrap_or_default();
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
    TICK * fields.skip(11).take(2).filter_map(|ticks| ticks.parse::<u32>().ok()).sum::<u32>()
}
