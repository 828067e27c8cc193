//! ThreadX. It has no idle thread, and chooses null when no thread is ready.

use super::control_block::{Layout, NameField, Signature, StackEnd, StackLayout};
use super::object::{Mutexes, ObjectLayout};
use super::{Declarations, Kernel, KernelKind, Member, Thread, ThreadField};
use crate::Address;

pub(super) const CONTROL_BLOCK: &str = "TX_THREAD_STRUCT";
const THREAD_ID: u32 = u32::from_be_bytes(*b"THRD");
const MUTEX_ID: u32 = u32::from_be_bytes(*b"MUTE");

pub(super) fn find(firmware: &Declarations) -> Option<Kernel> {
    // The idle loop writes to `_tx_thread_current_ptr` every few instructions, which no link
    // carries. This one is written when the choice is made, a little before the switch.
    let switch_word = firmware.symbol(&["_tx_thread_execute_ptr"])?;
    let member = |path, usual| firmware.member(CONTROL_BLOCK, path).unwrap_or(Member::word(usual));
    let layout = Layout {
        signature: Signature::Constant(member("tx_thread_id", 0), THREAD_ID),
        name: Some(NameField::Pointer(member("tx_thread_name", 40))),
        priority: Some(member("tx_thread_priority", 44)),
        stack: Some(StackLayout {
            bottom: member("tx_thread_stack_start", 12),
            end: Some(StackEnd::Size(member("tx_thread_stack_size", 20))),
            fill: 0xef,
        }),
        fields: vec![
            (
                member("tx_thread_state", 48),
                ThreadField::State { mask: u32::MAX, ready: 0, running: None },
            ),
            (
                member("tx_thread_suspend_control_block", 108),
                ThreadField::WaitsFor { parked: None },
            ),
            (member("tx_thread_priority", 44), ThreadField::Priority),
        ],
        objects: ObjectLayout { offsets: vec![0], mutexes: Mutexes::Having(vec![(0, MUTEX_ID)]) },
        ..Layout::default()
    };
    let idle = Thread::idle("idle", Address(0));
    let threads = std::iter::once(idle).chain(firmware.statics_of(CONTROL_BLOCK)).collect();
    Some(Kernel::new(KernelKind::ThreadX, Some(switch_word), threads, layout))
}
