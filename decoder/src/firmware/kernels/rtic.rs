//! RTIC 2, which is no kernel but keeps an executor for each async task. Only debug info has their
//! layouts, which Rust does not fix.

use super::async_task::{AsyncTask, Storage};
use super::{Declarations, RustStatic};

pub(super) const CRATE: &str = "rtic";
pub(super) const TYPES: [&str; 2] = [EXECUTOR, POINTER];
const EXECUTOR: &str = "AsyncTaskExecutor<";
/// From 2.1 to 2.3, the static only points to an executor on the stack.
const POINTER: &str = "AsyncTaskExecutorPtr";

pub(super) fn tasks(firmware: &Declarations) -> Vec<AsyncTask> {
    firmware.rust_statics.iter().filter_map(|it| task(it, firmware)).collect()
}

fn task(holder: &RustStatic, firmware: &Declarations) -> Option<AsyncTask> {
    let own_name = holder.path.rsplit("::").next()?;
    let name = own_name.strip_prefix("__rtic_internal_")?.strip_suffix("_EXEC")?;
    let future = format!("::{name}::{{async");
    let (_, executor) = firmware.rust_types(EXECUTOR).find(|(it, _)| it.contains(&future))?;
    let storage = if firmware.rust_types(POINTER).next().is_some() {
        Storage::Behind(holder.address)
    } else {
        (holder.size == executor.size).then_some(Storage::At(holder.address))?
    };
    Some(AsyncTask {
        name: name.into(),
        storage,
        offset: 0,
        flag: *executor.offsets.get("pending")?,
    })
}
