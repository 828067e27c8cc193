//! Switches exception trace, the firmware's ports and the watch on a kernel on and off while the core
//! runs, and says so in the trace. Timestamps go on all the while, so no time is lost.

use std::time::Duration;

use swoscope_decoder::{Exception, ProbeNote};

use super::link::Link;
use super::registers::{Register, dwt, itm, scs};
use super::target::Target;
use super::threads::SwitchWatch;
use crate::{Baud, Diagnosis};

/// What the deepest FIFO and the packets that wait for it come to.
const BACKLOG_BYTES: f64 = 40.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Sources {
    pub(super) exceptions: bool,
    pub(super) ports: bool,
    pub(super) switches: Option<SwitchWatch>,
}

impl Sources {
    pub(super) const NONE: Self = Self { exceptions: false, ports: false, switches: None };
    pub(super) const ALL: Self = Self { exceptions: true, ports: true, ..Self::NONE };
    pub(super) const EXCEPTIONS: Self = Self { exceptions: true, ..Self::NONE };
    pub(super) const PORTS: Self = Self { ports: true, ..Self::NONE };

    /// The ports open last, so that no ready mark comes without the entry that answers it.
    pub(super) fn set(self, target: &mut Target) -> Result<(), Diagnosis> {
        if let Some(watch) = self.switches {
            watch.arm(target)?;
        }
        let Target { link, settings, .. } = target;
        let exceptions = if self.exceptions { dwt::EXCTRCENA } else { 0 };
        settings.set(
            link,
            dwt::CTRL,
            dwt::EXCTRCENA | dwt::SYNCTAP,
            exceptions | dwt::SYNCTAP_BIT_24,
        )?;
        let ports = if self.ports { u32::MAX } else { 1 << ProbeNote::PORT.0 };
        settings.set_unchecked(link, itm::TER, u32::MAX, ports).map(drop)
    }

    pub(super) fn change_to(
        self,
        next: Self,
        target: &mut Target,
        baud: Baud,
    ) -> Result<(), Diagnosis> {
        // Whatever is traced after the last switch would seem to prove that its thread ran on.
        let dropped_watch = self.switches.filter(|&watch| next.switches != Some(watch));
        let kept = Self {
            exceptions: self.exceptions && next.exceptions,
            ports: self.ports && next.ports,
            switches: self.switches,
        };
        let kept = if dropped_watch.is_some() { Self::NONE } else { kept };
        if kept != self {
            kept.set(target)?;
            if let Some(watch) = dropped_watch {
                watch.disarm(target)?;
            }
            // The note must not overtake the last packets.
            target.link.host.sleep(backlog_time(baud));
            target.link.write(note_port(), kept.note().word())?;
        }
        if kept == next { Ok(()) } else { next.set(target) }
    }

    pub(super) fn note(self) -> ProbeNote {
        let mut note = ProbeNote::default();
        note.exceptions_off = !self.exceptions;
        note.marks_off = !self.ports;
        note.threads_off = self.switches.is_none();
        note
    }
}

fn note_port() -> Register {
    itm::STIMULUS.offset("ITM_STIM", 4 * u32::from(ProbeNote::PORT.0))
}

fn backlog_time(baud: Baud) -> Duration {
    Duration::from_secs_f64(BACKLOG_BYTES / baud.bytes_per_second())
}

pub(super) fn active_exception(icsr: u32) -> Exception {
    Exception((icsr & scs::VECTACTIVE) as u16)
}

/// Has exception trace on for as short a time as the probe can, into an empty FIFO, and then polls
/// the core. No source may be on, and `control` is DWT_CTRL as it is.
pub(super) fn spell(link: &mut Link, control: u32, baud: Baud) -> Result<(), Diagnosis> {
    let host = link.host.clone();
    link.without_pause(|bus| {
        bus.write(dwt::CTRL, control | dwt::EXCTRCENA)?;
        bus.write(dwt::CTRL, control)?;
        let drained_at = host.now() + backlog_time(baud);
        let mut note = Sources::NONE.note();
        note.active = Some(active_exception(bus.read(scs::ICSR)?));
        host.sleep(drained_at.saturating_sub(host.now()));
        bus.write(note_port(), note.word())
    })?;
    // The note has to leave the FIFO too.
    host.sleep(backlog_time(baud) / 4);
    Ok(())
}
