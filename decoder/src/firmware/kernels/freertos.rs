//! FreeRTOS. It writes its word at every PendSV, even where the thread stays the same.

use super::control_block::{Layout, NameField, Signature, StackEnd, StackLayout};
use super::object::{Mutexes, ObjectLayout};
use super::{Declarations, Kernel, KernelKind, Meaning, Member, Sensor, Thread, ThreadField, plus};
use crate::Address;

pub(super) const CONTROL_BLOCK: &str = "tskTaskControlBlock";
/// What an application declares for a thread that it allocates itself.
pub(super) const STATIC_BLOCK: &str = "xSTATIC_TCB";
pub(super) const QUEUE: &str = "QueueDefinition";
/// Where an event group has its list of waiting threads.
const EVENT_GROUP_LIST: u32 = 4;
/// A list has an item that marks its end, which links to the last real one.
const LIST_BYTES: u32 = 20;
const LIST_END: u32 = 8;
const LIST_LAST: u32 = 16;
/// Where an item has the list that it is in.
const ITEM_CONTAINER: u32 = 16;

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
        // Without that list, no thread is ever deleted.
        census: firmware
            .symbol(&["xTasksWaitingTermination"])
            .and(firmware.symbol(&["uxTaskNumber"])),
        fields: fields(firmware),
        objects: objects(firmware),
        executors: None,
    };
    // The second name of each is the one in CMSIS-RTOS2's wrapper.
    let idle = firmware.symbol(&["xIdleTaskTCB", "Idle_TCB", "xIdleTaskTCBBuffer"]);
    let timer = firmware.symbol(&["xTimerTaskTCB", "Timer_TCB", "xTimerTaskTCBBuffer"]);
    let own =
        [idle.map(|at| Thread::idle("IDLE", at)), timer.map(|at| Thread::called("Tmr Svc", at))];
    let threads = own.into_iter().flatten().chain(firmware.statics_of(STATIC_BLOCK)).collect();
    Some(Kernel::new(KernelKind::FreeRtos, Some(switch_word), threads, layout))
}

/// The ready list that a thread is put into also says which priority it has.
fn fields(firmware: &Declarations) -> Vec<(Member, ThreadField)> {
    let list_of = |item: &str, usual| {
        let member = |name| firmware.member(CONTROL_BLOCK, &format!("{item}.{name}"));
        member("pxContainer").or(member("pvContainer")).unwrap_or(Member::word(usual))
    };
    let list_bytes =
        firmware.symbols.get("xDelayedTaskList1").map_or(LIST_BYTES, |&(_, size)| size).max(1);
    let state = firmware.symbols.get("pxReadyTasksLists").map(|&(ready_lists, size)| {
        let field = ThreadField::List { ready_lists, list_bytes, priorities: size / list_bytes };
        (list_of("xStateListItem", 20), field)
    });
    let waits_for = ThreadField::WaitsFor { parked: firmware.symbol(&["xPendingReadyList"]) };
    let priority = firmware.member(CONTROL_BLOCK, "uxPriority").unwrap_or(Member::word(44));
    let others = [(list_of("xEventListItem", 40), waits_for), (priority, ThreadField::Priority)];
    state.into_iter().chain(others).collect()
}

/// In place of the sensor on a thread's list, where lists have their usual layout.
pub(super) fn last_ready(sensor: &Sensor, priority: u32) -> Option<Sensor> {
    let Meaning::Thread(
        thread,
        ThreadField::List { ready_lists, list_bytes: LIST_BYTES, priorities },
    ) = sensor.meaning
    else {
        return None;
    };
    let list = (priority < priorities).then(|| plus(ready_lists, LIST_BYTES * priority))?;
    let own_item = Address(sensor.address.0.wrapping_sub(ITEM_CONTAINER));
    let field = ThreadField::LastReady { own_item, if_empty: plus(list, LIST_END) };
    Some(Sensor::new(plus(list, LIST_LAST), 4, Meaning::Thread(thread, field)))
}

/// A mutex is a queue of length one, for items of no size, that has no storage.
fn objects(firmware: &Declarations) -> ObjectLayout {
    let offset = |name, usual| firmware.member(QUEUE, name).map_or(usual, |member| member.offset);
    let receivers = offset("xTasksWaitingToReceive", 36);
    let word =
        |name, usual, value| (offset(name, usual).wrapping_sub(receivers).cast_signed(), value);
    ObjectLayout {
        offsets: vec![receivers, offset("xTasksWaitingToSend", 16), EVENT_GROUP_LIST],
        mutexes: Mutexes::Having(vec![
            word("pcHead", 0, 0),
            word("uxLength", 60, 1),
            word("uxItemSize", 64, 0),
        ]),
    }
}
