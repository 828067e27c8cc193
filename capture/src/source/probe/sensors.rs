//! Chooses the words of a kernel or an executor to watch, and keeps comparators for them.
//!
//! A comparator is kept for the rest of the capture, so that its packets never mean anything else.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use swoscope_decoder::firmware::{AsyncTask, Kernel, Meaning, Names, Sensor, Thread};
use swoscope_decoder::{Address, Comparator};

use super::chip_memory::ChipMemory;
use super::comparators;
use super::connection::Connection;
use crate::{Diagnosis, FirmwareMatch, Plan, Setup};

/// A switch and its PendSV fit the FIFO only if a byte leaves it in about so many cycles.
const MAX_CYCLES_PER_BYTE: f64 = 60.0;
/// Where no task is asked for, so many are followed. That leaves a comparator for a watch.
const CHOSEN_TASKS: usize = 3;
/// Tasks that have not been spawned are looked for again this often, so many at a time.
const SEARCH_INTERVAL: Duration = Duration::from_millis(100);
const TASKS_PER_SEARCH: usize = 4;
/// A thread that has not run for so long is said to be missing.
const THREAD_WAIT: Duration = Duration::from_secs(2);

/// Whether the plan that is asked for goes by the ELF's kernel or executor.
fn trusts_firmware(connection: &Connection<'_>, plans: &[Plan]) -> bool {
    let is_wanted = match connection.feed.plan {
        Plan::Auto => connection.setup.firmware != FirmwareMatch::Mismatch,
        plan => plans.contains(&plan) || !connection.setup.follow.is_empty(),
    };
    // The ETM needs the comparators for itself.
    is_wanted && connection.setup.function.is_none()
}

/// The word that names the running thread, if that is to be watched.
pub(super) fn switch_word(connection: &Connection<'_>) -> Option<Address> {
    let word = connection.feed.names.kernel.as_ref()?.switch_word;
    word.filter(|_| trusts_firmware(connection, &[Plan::Threads]))
}

/// Whether the link is known to carry little else than the one word that says the most.
pub(super) fn is_slow(setup: &Setup) -> bool {
    let rates = setup.clock.zip(setup.baud);
    rates
        .is_some_and(|(clock, baud)| clock.0 as f64 / baud.bytes_per_second() > MAX_CYCLES_PER_BYTE)
}

/// Whether Embassy's run queues are to be watched. On a slow link they give way to the flags of
/// the tasks that are followed.
pub(super) fn wants_run_queues(connection: &Connection<'_>) -> bool {
    let Connection { setup, feed, .. } = connection;
    feed.names.kernel.as_ref().is_some_and(Kernel::has_run_queues)
        && (setup.follow.is_empty() || !is_slow(setup))
        && trusts_firmware(connection, &[Plan::Threads, Plan::Tasks, Plan::Turns])
}

/// A comparator that has never been used in this capture, and how many there are in all.
pub(super) fn unused_comparator(
    Connection { target, setup, .. }: &mut Connection<'_>,
) -> Result<(Option<Comparator>, u32), Diagnosis> {
    let (free, count) = comparators::free(&mut target.link)?;
    let is_unused = |comparator: &Comparator| {
        !setup.comparators.contains_key(comparator) && !setup.keeps(*comparator)
    };
    Ok((free.into_iter().rfind(is_unused), count))
}

/// Refuses what can be told from the ELF alone to be impossible.
pub(super) fn check_follow(follow: &[String], names: &Names) -> Result<(), Diagnosis> {
    let has_threads = names.kernel.as_ref().is_some_and(|kernel| kernel.switch_word.is_some());
    let tasks: Vec<_> = names.async_tasks.iter().map(|task| task.name.clone()).collect();
    match follow.iter().find(|name| !has_threads && !tasks.contains(name)) {
        None => Ok(()),
        Some(_) if tasks.is_empty() => Err(Diagnosis::NothingToFollow),
        Some(name) => Err(Diagnosis::NoSuchTask { name: name.clone(), tasks: tasks.join(", ") }),
    }
}

/// Puts the sensors into the set-up, as the threads and the tasks that they are of turn up.
#[derive(Default)]
pub(super) struct SensorFinder {
    /// The async tasks that have been dealt with.
    found: BTreeSet<String>,
    searched: usize,
    next_search: Duration,
    /// Those that there was no comparator for.
    refused: Vec<Sensor>,
    first_step: Option<Duration>,
    /// What the user has yet to be told.
    pub(super) refusal: Option<Diagnosis>,
}

impl SensorFinder {
    pub(super) fn step(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        let now = connection.now();
        self.first_step.get_or_insert(now);
        let before = (connection.setup.sensors.len(), connection.setup.threads.len());
        if now >= self.next_search {
            self.next_search = now + SEARCH_INTERVAL;
            self.find_tasks(connection)?;
        }
        if let (Some(kernel), Some(_)) =
            (&connection.feed.names.kernel, connection.setup.thread_comparator)
        {
            let setup = &connection.setup;
            // Following needs all the other comparators.
            let census = kernel.census().filter(|_| setup.follow.is_empty());
            let mut wanted = Vec::from_iter(census.map(|census| (census, None)));
            for name in &setup.follow {
                let sensors = sensors_to_follow(name, kernel, setup);
                wanted.extend(sensors.into_iter().map(|it| (it, Some(name.clone()))));
            }
            for (sensor, name) in wanted {
                self.claim(sensor, name, connection)?;
            }
        }
        if before != (connection.setup.sensors.len(), connection.setup.threads.len())
            && connection.feed.has_begun()
        {
            connection.send_setup();
        }
        Ok(())
    }

    /// The first that is to be followed and has not turned up in good time.
    pub(super) fn missing(&self, connection: &Connection<'_>) -> Option<Diagnosis> {
        self.first_step.filter(|&first| connection.now() > first + THREAD_WAIT)?;
        let setup = &connection.setup;
        let is_missing = |name: &&String| {
            thread_called(name, setup).is_none() && !self.found.contains(name.as_str())
        };
        Some(Diagnosis::NotSeenYet { name: setup.follow.iter().find(is_missing)?.clone() })
    }

    fn find_tasks(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        let wants_queues = wants_run_queues(connection);
        let followed = followed_tasks(connection);
        let mut unfound = connection.feed.names.async_tasks.clone();
        unfound.retain(|task| {
            (wants_queues || followed.contains(&task.name)) && !self.found.contains(&task.name)
        });
        if self.searched > 0 && unfound.len() > TASKS_PER_SEARCH {
            let first = self.searched % unfound.len();
            unfound.rotate_left(first);
            unfound.truncate(TASKS_PER_SEARCH);
        }
        self.searched += unfound.len();
        let mut flags = Vec::new();
        for task in unfound {
            let Some(handle) = self.find_task(&task, wants_queues, connection)? else { continue };
            if followed.contains(&task.name) {
                flags.push((task.sensor(handle), task.name.clone()));
            }
            self.found.insert(task.name);
        }
        for (flag, name) in flags {
            let is_asked_for = connection.setup.follow.contains(&name);
            self.claim(flag, is_asked_for.then_some(name), connection)?;
        }
        Ok(())
    }

    fn find_task(
        &mut self,
        task: &AsyncTask,
        wants_queue: bool,
        connection: &mut Connection<'_>,
    ) -> Result<Option<Address>, Diagnosis> {
        let Connection { target, setup, feed, .. } = connection;
        let mut memory = ChipMemory::new(target, feed, setup);
        let Some(handle) = task.handle(&mut memory) else { return Ok(None) };
        let Some(kernel) = feed.names.kernel.as_ref().filter(|_| wants_queue) else {
            return Ok(Some(handle));
        };
        let Some(queue) = kernel.run_queue_of(handle, &mut memory) else { return Ok(None) };
        // The queue knows a task by its handle.
        if kernel.threads.iter().all(|declared| declared.handle != handle) {
            let mut thread = Thread::default();
            thread.handle = handle;
            thread.name = Some(task.name.clone());
            setup.threads.push(thread);
        }
        self.claim(queue, Some(format!("The executor of {}", task.name)), connection)?;
        Ok(Some(handle))
    }

    /// The want of a comparator is worth telling only for what has a `name`.
    fn claim(
        &mut self,
        sensor: Sensor,
        name: Option<String>,
        connection: &mut Connection<'_>,
    ) -> Result<(), Diagnosis> {
        if connection.setup.sensors.values().chain(&self.refused).any(|known| *known == sensor) {
            return Ok(());
        }
        match unused_comparator(connection)? {
            (Some(comparator), _) => _ = connection.setup.sensors.insert(comparator, sensor),
            (None, count) => {
                self.refused.push(sensor);
                let refusal = name.map(|name| Diagnosis::NoFreeComparator { name, count });
                self.refusal = self.refusal.take().or(refusal);
            }
        }
        Ok(())
    }
}

/// Those that were asked for, or else the most urgent where nothing else tells of them. Marks tell more than a flag.
fn followed_tasks(connection: &Connection<'_>) -> Vec<String> {
    let names = &connection.feed.names;
    let mut tasks: Vec<_> = names.async_tasks.iter().map(|task| task.name.clone()).collect();
    tasks.retain(|name| names.marks.values().all(|mark| mark.name != *name));
    let has_more_to_show =
        |kernel: &Kernel| kernel.has_run_queues() || kernel.switch_word.is_some();
    let is_free = connection.setup.follow.is_empty()
        && names.marks.is_empty()
        && !names.kernel.as_ref().is_some_and(has_more_to_show);
    if is_free && trusts_firmware(connection, &[Plan::Tasks, Plan::Turns]) {
        tasks.sort_by_key(|name| Reverse(names.task(name).and_then(|task| task.priority)));
        tasks.truncate(CHOSEN_TASKS);
    } else {
        tasks.retain(|name| connection.setup.follow.contains(name));
    }
    tasks
}

/// None until the thread has been seen, or where it has them already.
fn sensors_to_follow(name: &str, kernel: &Kernel, setup: &Setup) -> Vec<Sensor> {
    let Some(thread) = thread_called(name, setup) else { return Vec::new() };
    let is_its =
        |it: &Sensor| matches!(it.meaning, Meaning::Thread(handle, _) if handle == thread.handle);
    if setup.sensors.values().any(is_its) {
        return Vec::new();
    }
    let priority = thread.priority.filter(|_| is_slow(setup));
    let fitting = |sensor: Sensor| priority.and_then(|it| sensor.thriftier(it)).unwrap_or(sensor);
    kernel.sensors_of(thread.handle).into_iter().map(fitting).collect()
}

/// By its name, or by a handle at the end of that, as in `worker (0x20001100)`.
fn thread_called<'a>(name: &str, setup: &'a Setup) -> Option<&'a Thread> {
    let named = setup.threads.iter().find(|thread| thread.name.as_deref() == Some(name));
    named.or_else(|| {
        let digits = name.trim_end_matches(')').rsplit_once("0x")?.1;
        let handle = Address(u32::from_str_radix(digits, 16).ok()?);
        setup.latest_thread(handle)
    })
}
