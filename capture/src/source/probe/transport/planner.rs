//! Decides from moment to moment which sources are on, as the plan and the link have it.

use std::time::Duration;

use crate::source::probe::connection::Connection;
use crate::source::probe::registers::dwt;
use crate::source::probe::sources::{self, Sources};
use crate::source::probe::tally::Tally;
use crate::{Baud, Diagnosis, Instruments, Plan, PlanCause, Setup};

/// The link is judged over this long. Unless it is full, `auto` waits for two like verdicts in a row.
const TRIAL_TIME: Duration = Duration::from_millis(150);
/// A full link shows sooner.
const GLANCE_TIME: Duration = Duration::from_millis(40);
const TURN_TIME: Duration = Duration::from_millis(250);

pub(super) struct Planner {
    asked_for: Plan,
    /// Between spells, none.
    pub(super) sources: Sources,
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
        let setup = &mut connection.setup;
        let is_auto = asked_for == Plan::Auto;
        setup.plan = if is_auto { Plan::Everything } else { asked_for };
        setup.plan_cause = is_auto.then_some(PlanCause::Trying);
        setup.has_spells = false;
        Self {
            asked_for,
            sources: sources_of(setup, false),
            is_turn_of_marks: false,
            turn_began: connection.now(),
            tally_began: connection.now(),
            last_verdict: PlanCause::Trying,
            control: None,
        }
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
        let state = |setup: &Setup| (setup.plan, setup.plan_cause, setup.has_spells);
        let before = state(&connection.setup);
        // Polling is another transport's.
        if ![self.asked_for, Plan::Sampled].contains(&connection.feed.plan) {
            *self = Self { sources: self.sources, ..Self::new(connection) };
            *tally = Tally::default();
        }
        let knows_marks = connection.feed.has_named_marks;
        let setup = &mut connection.setup;
        let wait = if setup.plan == Plan::Turns { GLANCE_TIME } else { TRIAL_TIME };
        if now >= self.tally_began + wait {
            let verdict =
                std::mem::take(tally).verdict(now - self.tally_began, baud_of(setup), knows_marks);
            self.tally_began = now;
            self.act_on(verdict, knows_marks, setup);
        }
        if now >= self.turn_began + TURN_TIME {
            self.is_turn_of_marks = knows_marks && !self.is_turn_of_marks;
            self.turn_began = now;
            self.control = None;
        }

        let next = sources_of(setup, self.is_turn_of_marks);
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
            || verdict == PlanCause::Saturated;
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
        Plan::Tasks => Sources::PORTS,
        Plan::Turns if is_turn_of_marks => Sources::PORTS,
        Plan::Turns if setup.has_spells => Sources::NONE,
        Plan::Turns | Plan::Interrupts => Sources::EXCEPTIONS,
        _ => Sources::ALL,
    }
}

fn baud_of(setup: &Setup) -> Baud {
    setup.baud.unwrap_or(Baud(1_000_000))
}
