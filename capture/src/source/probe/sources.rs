//! Switches exception trace, the firmware's ports and the watches on a kernel on and off while the core
//! runs, and says so in the trace. Timestamps go on all the while, so no time is lost.

use std::time::Duration;

use swoscope_decoder::firmware::{ValueKind, Variable};
use swoscope_decoder::{Address, Comparator, Exception, ProbeNote};

use super::comparators;
use super::link::Link;
use super::registers::{Register, dwt, itm, scs};
use super::target::Target;
use crate::{Accesses, Baud, Diagnosis, Watchpoint};

/// What the deepest FIFO and the packets that wait for it come to.
const BACKLOG_BYTES: f64 = 40.0;

/// A word or a byte of a kernel's, whose writes are watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Spot {
    pub(super) address: Address,
    pub(super) size: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Sources {
    pub(super) exceptions: bool,
    pub(super) ports: bool,
    /// By comparator.
    pub(super) spots: [Option<Spot>; 4],
    /// Whether one of them is the switch word.
    pub(super) switches: bool,
}

impl Sources {
    pub(super) const NONE: Self =
        Self { exceptions: false, ports: false, spots: [None; 4], switches: false };
    pub(super) const ALL: Self = Self { exceptions: true, ports: true, ..Self::NONE };
    pub(super) const EXCEPTIONS: Self = Self { exceptions: true, ..Self::NONE };
    pub(super) const PORTS: Self = Self { ports: true, ..Self::NONE };

    /// The ports open last, so that no ready mark comes without the entry that answers it.
    pub(super) fn set(self, target: &mut Target) -> Result<(), Diagnosis> {
        let Target { link, settings, .. } = target;
        for (comparator, Spot { address, size }) in self.armed() {
            let variable = Variable::new("", address, size, ValueKind::Unsigned);
            let watch = Watchpoint::new(variable, Accesses::Writes, false);
            comparators::arm(link, settings, comparator, &watch)?;
        }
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
        let kept = Self {
            exceptions: self.exceptions && next.exceptions,
            ports: self.ports && next.ports,
            spots: std::array::from_fn(|at| {
                self.spots[at].filter(|&it| next.spots[at] == Some(it))
            }),
            switches: self.switches && next.switches,
        };
        // Whatever is traced after the last switch would seem to prove that its thread ran on.
        let kept = if kept.switches == self.switches { kept } else { Self::NONE };
        if kept != self {
            Self { spots: [None; 4], ..kept }.set(target)?;
            for (comparator, _) in self.armed().filter(|&it| kept.armed().all(|other| other != it))
            {
                comparators::disarm(&mut target.link, &mut target.settings, comparator)?;
            }
            // The note must not overtake the last packets.
            target.link.host.sleep(backlog_time(baud));
            target.link.write(note_port(), kept.note().word())?;
        }
        if kept == next { Ok(()) } else { next.set(target) }
    }

    fn armed(self) -> impl Iterator<Item = (Comparator, Spot)> {
        (0..).zip(self.spots).filter_map(|(number, spot)| Some((Comparator(number), spot?)))
    }

    pub(super) fn note(self) -> ProbeNote {
        let mut note = ProbeNote::default();
        note.exceptions_off = !self.exceptions;
        note.marks_off = !self.ports;
        note.threads_off = !self.switches;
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
