//! FreeRTOS. It writes its word at every PendSV, even where the thread stays the same.

use super::control_block::{Layout, NameField, Signature, StackEnd, StackLayout};
use super::{Declarations, Kernel, KernelKind, Member, Thread};

pub(super) const CONTROL_BLOCK: &str = "tskTaskControlBlock";
/// What an application declares for a thread that it allocates itself.
pub(super) const STATIC_BLOCK: &str = "xSTATIC_TCB";

pub(super) fn find(firmware: &Declarations) -> Option<Kernel> {
    // With several cores it is an array, which starts with the first core's.
    let switch_word = firmware.symbol(&["pxCurrentTCB", "pxCurrentTCBs"])?;
    let member = |path| firmware.member(CONTROL_BLOCK, path);
    let layout = Layout {
        signature: Signature::OwnAddress(
            member("xStateListItem.pvOwner").unwrap_or(Member::word(16)),
        ),
        name: Some(NameField::Inline(
            member("pcTaskName").unwrap_or(Member { offset: 52, size: 16 }),
        )),
        priority: member("uxBasePriority").or(member("uxPriority")).or(Some(Member::word(44))),
        stack: Some(StackLayout {
            bottom: member("pxStack").unwrap_or(Member::word(48)),
            end: member("pxEndOfStack").map(StackEnd::Top),
            fill: 0xa5,
        }),
        idle_word: firmware.symbol(&["xIdleTaskHandle", "xIdleTaskHandles"]),
    };
    // The second name of each is the one in CMSIS-RTOS2's wrapper.
    let idle = firmware.symbol(&["xIdleTaskTCB", "Idle_TCB", "xIdleTaskTCBBuffer"]);
    let timer = firmware.symbol(&["xTimerTaskTCB", "Timer_TCB", "xTimerTaskTCBBuffer"]);
    let own =
        [idle.map(|at| Thread::idle("IDLE", at)), timer.map(|at| Thread::called("Tmr Svc", at))];
    let threads = own.into_iter().flatten().chain(firmware.statics_of(STATIC_BLOCK)).collect();
    Some(Kernel::new(KernelKind::FreeRtos, switch_word, threads, layout))
}
