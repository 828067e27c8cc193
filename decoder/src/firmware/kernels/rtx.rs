//! Keil RTX5. It writes its word only on a change, and writes null when a thread exits.

use super::control_block::{Layout, NameField, Signature, StackEnd, StackLayout};
use super::{Declarations, Kernel, KernelKind, Member, Thread, ThreadField, plus};

pub(super) const CONTROL_BLOCK: &str = "osRtxThread_s";
const THREAD_ID: u32 = 0xf1;
/// Where `osRtxInfo` has the running thread and the idle one.
const RUNNING: u32 = 20;
const IDLE: u32 = 40;

pub(super) fn find(firmware: &Declarations) -> Option<Kernel> {
    let info = firmware.symbol(&["osRtxInfo"])?;
    let member = |path, usual| firmware.member(CONTROL_BLOCK, path).unwrap_or(usual);
    let layout = Layout {
        signature: Signature::Constant(member("id", Member::byte(0)), THREAD_ID),
        name: Some(NameField::Pointer(member("name", Member::word(4)))),
        priority: Some(member("priority_base", Member::byte(33))),
        stack: Some(StackLayout {
            bottom: member("stack_mem", Member::word(48)),
            end: Some(StackEnd::Size(member("stack_size", Member::word(52)))),
            fill: 0xcc,
        }),
        idle_word: Some(plus(info, IDLE)),
        fields: vec![
            (
                member("state", Member::byte(1)),
                ThreadField::State { mask: 0xf, ready: 1, running: Some(2) },
            ),
            (member("priority", Member::byte(32)), ThreadField::Priority),
        ],
        ..Layout::default()
    };
    let own = [
        firmware.symbol(&["os_idle_thread_cb"]).map(|at| Thread::idle("osRtxIdleThread", at)),
        firmware.symbol(&["os_timer_thread_cb"]).map(|at| Thread::called("osRtxTimerThread", at)),
    ];
    let threads = own.into_iter().flatten().chain(firmware.statics_of(CONTROL_BLOCK)).collect();
    Some(Kernel::new(KernelKind::Rtx, Some(plus(info, RUNNING)), threads, layout))
}
