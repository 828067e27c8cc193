//! Decides from moment to moment which sources are on, as the plan and the link have it.

use std::time::Duration;

use swoscope_decoder::Address;

use crate::source::probe::connection::Connection;
use crate::source::probe::registers::dwt;
use crate::source::probe::sensors;
use crate::source::probe::sources::{self, Sources, Spot};
use crate::source::probe::tally::Tally;
use crate::{Baud, Diagnosis, Instruments, Plan, PlanCause, Setup};

/// The link is judged over this long. Unless it is full, `auto` waits for two like verdicts in a row.
const TRIAL_TIME: Duration = Duration::from_millis(150);
/// A full link shows sooner.
const GLANCE_TIME: Duration = Duration::from_millis(40);
/// `auto` gives up on a kernel that makes no switch for so long at the start.
const KERNEL_WAIT: Duration = Duration::from_secs(2);
const TURN_TIME: Duration = Duration::from_millis(250);

pub(super) struct Planner {
    asked_for: Plan,
    /// Between spells, none.
    pub(super) sources: Sources,
    /// The kernel's word that is to be watched, or whether an executor's queues are.
    switch_word: Option<Address>,
    wants_run_queues: bool,
    /// Whether that has been set about, and there is a comparator for it.
    watches_kernel: bool,
    /// Until when `auto` waits for a first switch, with nothing else to show.
    kernel_deadline: Option<Duration>,
    is_turn_of_marks: bool,
    turn_began: Duration,
    tally_began: Duration,
    last_verdict: PlanCause,
    /// DWT_CTRL between spells, unless it may have changed.
    control: Option<u32>,
}

impl Planner {
    /// It puts the plan that it starts with into the set-up.
    pub(super) fn new(connection: &mut Connection<'_>) -> Self {
        let asked_for = connection.feed.plan;
        let switch_word = sensors::switch_word(connection);
        let wants_run_queues = sensors::wants_run_queues(connection);
        let setup = &mut connection.setup;
        let is_auto = asked_for == Plan::Auto;
        setup.plan = if is_auto { Plan::Everything } else { asked_for };
        setup.plan_cause = is_auto.then_some(PlanCause::Trying);
        setup.has_spells = false;
        Self {
            asked_for,
            sources: sources_of(setup, false),
            switch_word,
            wants_run_queues,
            watches_kernel: false,
            kernel_deadline: None,
            is_turn_of_marks: false,
            turn_began: connection.now(),
            tally_began: connection.now(),
            last_verdict: PlanCause::Trying,
            control: None,
        }
    }

    /// To be called while the units have power and are silent, once the baud rate is known.
    pub(super) fn claim_comparator(
        &mut self,
        connection: &mut Connection<'_>,
    ) -> Result<(), Diagnosis> {
        self.find_watch(connection)?;
        self.sources = self.next_sources(&connection.setup);
        Ok(())
    }

    fn find_watch(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        if self.watches_kernel {
            return Ok(());
        }
        if self.switch_word.is_some() && connection.setup.thread_comparator.is_none() {
            connection.setup.thread_comparator = sensors::unused_comparator(connection)?.0;
        }
        let Connection { setup, feed, .. } = connection;
        self.watches_kernel =
            self.wants_run_queues || self.switch_word.and(setup.thread_comparator).is_some();
        let is_slow = sensors::is_slow(setup);
        let instruments = feed.wanted_instruments.as_ref().unwrap_or(&setup.instruments);
        let is_free = self.asked_for == Plan::Auto && *instruments == Instruments::default();
        let follows = !setup.follow.is_empty();
        let follows_thread = follows && self.switch_word.is_some();
        if !is_free || !(is_slow || follows_thread) {
            return Ok(());
        }
        if self.watches_kernel {
            setup.plan = Plan::Threads;
            setup.plan_cause =
                Some(if follows { PlanCause::Following } else { PlanCause::LostSwitches });
            self.kernel_deadline = Some(feed.clock.now() + KERNEL_WAIT);
        } else if follows {
            setup.plan = Plan::Tasks;
            setup.plan_cause = Some(PlanCause::Following);
        }
        Ok(())
    }

    /// Goes back to everything where the threads plan would show nothing, or `auto` has a watch to serve.
    fn give_up_on_threads(&mut self, setup: &mut Setup, tally: &Tally, now: Duration) {
        self.kernel_deadline.take_if(|_| tally.switches > 0);
        let is_silent = self.kernel_deadline.take_if(|deadline| *deadline <= now).is_some();
        let needs_handlers =
            self.asked_for == Plan::Auto && setup.instruments != Instruments::default();
        if setup.plan == Plan::Threads && (is_silent || needs_handlers || !self.watches_kernel) {
            setup.plan = Plan::Everything;
            setup.plan_cause = setup.plan_cause.and(Some(PlanCause::Trying));
        }
    }

    fn next_sources(&self, setup: &Setup) -> Sources {
        let has_threads = matches!(setup.plan, Plan::Everything | Plan::Threads);
        let mut sources = sources_of(setup, self.is_turn_of_marks);
        if let (Some(address), Some(comparator)) = (self.switch_word, setup.thread_comparator)
            && has_threads
        {
            sources.switches = true;
            sources.spots[usize::from(comparator.0)] = Some(Spot { address, size: 4 });
        }
        // What tells of async tasks stands in for marks.
        for (comparator, sensor) in &setup.sensors {
            let is_on = if sensor.is_of_tasks() { sources.ports } else { sources.switches };
            let is_on = is_on && !(setup.follows_lightly && sensor.is_costly());
            let spot = Spot { address: sensor.address, size: sensor.size };
            sources.spots[usize::from(comparator.0)] = is_on.then_some(spot);
        }
        sources
    }

    /// The trace units have been set up, or the instruments changed.
    pub(super) fn start_again(&mut self, now: Duration, tally: &mut Tally) {
        *tally = Tally::default();
        self.tally_began = now;
        self.control = None;
    }

    /// Returns whether a spell was due.
    pub(super) fn make_spell(
        &mut self,
        connection: &mut Connection<'_>,
    ) -> Result<bool, Diagnosis> {
        if self.sources != Sources::NONE {
            return Ok(false);
        }
        let baud = baud_of(&connection.setup);
        let link = &mut connection.target.link;
        let control = match self.control {
            Some(control) => control,
            None => *self.control.insert(link.read(dwt::CTRL)? & !dwt::EXCTRCENA),
        };
        sources::spell(link, control, baud).map(|()| true)
    }

    pub(super) fn review(
        &mut self,
        connection: &mut Connection<'_>,
        tally: &mut Tally,
    ) -> Result<(), Diagnosis> {
        let now = connection.now();
        let state = |setup: &Setup| {
            let lightened = [setup.has_spells, setup.follows_lightly];
            (setup.plan, setup.plan_cause, lightened, setup.thread_comparator)
        };
        let before = state(&connection.setup);
        let wish = (
            connection.feed.plan,
            sensors::switch_word(connection),
            sensors::wants_run_queues(connection),
        );
        // Polling is another transport's.
        if wish != (self.asked_for, self.switch_word, self.wants_run_queues)
            && wish.0 != Plan::Sampled
        {
            *self = Self { sources: self.sources, ..Self::new(connection) };
            self.find_watch(connection)?;
            *tally = Tally::default();
        }
        let setup = &mut connection.setup;
        let knows_marks = !connection.feed.names.marks.is_empty() || setup.watches_tasks();
        self.give_up_on_threads(setup, tally, now);
        let wait = if setup.plan == Plan::Turns { GLANCE_TIME } else { TRIAL_TIME };
        if now >= self.tally_began + wait {
            let tally = std::mem::take(tally);
            let verdict = tally.verdict(now - self.tally_began, baud_of(setup), knows_marks);
            self.tally_began = now;
            setup.follows_lightly |=
                setup.plan == Plan::Threads && tally.calls_for_following_lightly();
            self.act_on(verdict, knows_marks, setup);
        }
        if now >= self.turn_began + TURN_TIME {
            self.is_turn_of_marks = knows_marks && !self.is_turn_of_marks;
            self.turn_began = now;
            self.control = None;
        }

        let next = self.next_sources(setup);
        if next != self.sources {
            self.sources.change_to(next, &mut connection.target, baud_of(setup))?;
            self.sources = next;
            self.start_again(connection.now(), tally);
        }
        if state(&connection.setup) != before {
            connection.send_setup();
        }
        Ok(())
    }

    fn act_on(&mut self, verdict: PlanCause, knows_marks: bool, setup: &mut Setup) {
        if setup.plan == Plan::Turns {
            setup.has_spells |= verdict == PlanCause::Saturated;
        }
        let is_steady = std::mem::replace(&mut self.last_verdict, verdict) == verdict
            || matches!(verdict, PlanCause::Saturated | PlanCause::LostSwitches);
        if setup.plan != Plan::Everything || setup.plan_cause.is_none() {
            return;
        }
        // Watches, samples and instructions need the handlers around them.
        let must_stay = setup.instruments != Instruments::default() || setup.function.is_some();
        let (plan, cause) = match verdict {
            PlanCause::Fits if setup.plan_cause == Some(PlanCause::Trying) => {
                (Plan::Everything, verdict)
            }
            _ if !is_steady || verdict == PlanCause::Fits => return,
            PlanCause::LostSwitches if !must_stay => (Plan::Threads, verdict),
            PlanCause::Log if !must_stay => (Plan::Interrupts, verdict),
            PlanCause::Saturated | PlanCause::LateMarks if !must_stay => (Plan::Turns, verdict),
            _ => (Plan::Everything, PlanCause::Bursts),
        };
        setup.plan = plan;
        setup.plan_cause = Some(cause);
        setup.has_spells = cause == PlanCause::Saturated && !knows_marks;
    }
}

fn sources_of(setup: &Setup, is_turn_of_marks: bool) -> Sources {
    match setup.plan {
        Plan::Tasks | Plan::Threads => Sources::PORTS,
        Plan::Turns if is_turn_of_marks => Sources::PORTS,
        Plan::Turns if setup.has_spells => Sources::NONE,
        Plan::Turns | Plan::Interrupts => Sources::EXCEPTIONS,
        _ => Sources::ALL,
    }
}

fn baud_of(setup: &Setup) -> Baud {
    setup.baud.unwrap_or(Baud(1_000_000))
}
