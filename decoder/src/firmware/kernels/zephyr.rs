//! Zephyr. Its options move most of a thread's members, so only debug info gives names and stacks.

use super::control_block::{Layout, NameField, Signature, StackEnd, StackLayout};
use super::object::{Mutexes, ObjectLayout};
use super::{Declarations, Kernel, KernelKind, Member, Thread, ThreadField, plus};

pub(super) const CONTROL_BLOCK: &str = "k_thread";
pub(super) const KERNEL_STATE: &str = "z_kernel";
pub(super) const MUTEX: &str = "k_mutex";
/// The bit of a thread's state that says that it is in the ready queue.
const QUEUED: u32 = 0x80;
/// What `K_THREAD_DEFINE` puts before a thread's name.
const DEFINED_PREFIX: &str = "_k_thread_obj_";

pub(super) fn find(firmware: &Declarations) -> Option<Kernel> {
    let state = firmware.symbol(&["_kernel"])?;
    let idle = firmware.symbol(&["z_idle_threads", "z_idle_thread"]);
    let main = firmware.symbol(&["z_main_thread"]);
    // Anybody can call a variable `_kernel`.
    idle.or(main)?;
    let of_first_core = |name: &str, usual| {
        let member = firmware.member(KERNEL_STATE, &format!("cpus[0].{name}"));
        plus(state, member.map_or(usual, |member| member.offset))
    };
    let member = |path| firmware.member(CONTROL_BLOCK, path);
    let priority = member("base.prio").unwrap_or(Member::byte(14));
    let state_field = ThreadField::State { mask: QUEUED, ready: QUEUED, running: None };
    let layout = Layout {
        signature: Signature::None,
        name: member("name").map(NameField::Inline),
        priority: Some(priority),
        stack: member("stack_info.start").map(|bottom| StackLayout {
            bottom,
            end: member("stack_info.size").map(StackEnd::Size),
            fill: 0xaa,
        }),
        idle_word: Some(of_first_core("idle_thread", 12)),
        fields: vec![
            (member("base.thread_state").unwrap_or(Member::byte(13)), state_field),
            (
                member("base.pended_on").unwrap_or(Member::word(8)),
                ThreadField::WaitsFor { parked: None },
            ),
            (priority, ThreadField::Priority),
        ],
        objects: ObjectLayout {
            offsets: vec![0],
            mutexes: Mutexes::At(firmware.statics_of(MUTEX).map(|mutex| mutex.handle).collect()),
        },
        ..Layout::default()
    };
    let own = [idle.map(|at| Thread::idle("idle", at)), main.map(|at| Thread::called("main", at))];
    let defined = firmware.symbols.iter().filter_map(|(name, &(at, _))| {
        Some(Thread::called(name.strip_prefix(DEFINED_PREFIX)?, at))
    });
    let threads =
        own.into_iter().flatten().chain(defined).chain(firmware.statics_of(CONTROL_BLOCK));
    Some(Kernel::new(
        KernelKind::Zephyr,
        Some(of_first_core("current", 8)),
        threads.collect(),
        layout,
    ))
}
