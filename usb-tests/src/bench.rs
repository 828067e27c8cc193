//! One NUCLEO and its cable.

use std::sync::Arc;
use std::thread;

use nusb::bus::{self, Permission, Plug};
use parking_lot::{Mutex, MutexGuard};
use swoscope_capture::Baud;
use swoscope_capture::stand_in::{Nucleo, Target};

use crate::st_link::{Generation, Log, StLink, Tally};

/// The list of devices belongs to the process, so its tests take turns.
static TURN: Mutex<()> = Mutex::new(());

/// Dropping it panics if the ST-LINK was sent anything that it does not understand.
pub struct Bench {
    pub target: Target,
    generation: Generation,
    log: Arc<Mutex<Log>>,
    plug: Option<Plug>,
    _turn: MutexGuard<'static, ()>,
}

impl Bench {
    /// Waits until no other bench is in use. The board starts out plugged in.
    pub fn new(nucleo: Nucleo) -> Self {
        let turn = TURN.lock();
        let generation = match nucleo {
            Nucleo::F411re => Generation::V2_1,
            Nucleo::U575zi | Nucleo::H743zi => Generation::V3,
        };
        let target = Target::new(nucleo);
        let mut bench = Self { target, generation, log: Arc::default(), plug: None, _turn: turn };
        bench.plug_in(Permission::Granted);
        bench
    }

    /// The ST-LINK starts afresh. The target does not, as if it had a supply of its own.
    pub fn plug_in(&mut self, permission: Permission) {
        self.unplug();
        let st_link = StLink::new(self.generation, self.target.clone(), self.log.clone());
        self.plug = Some(bus::plug(self.generation.description(), permission, st_link));
    }

    pub fn unplug(&mut self) {
        self.plug = None;
    }

    pub fn tally(&self) -> Tally {
        self.log.lock().tally
    }

    /// The rate in each command so far that started the SWO receiver.
    pub fn bauds(&self) -> Vec<Baud> {
        self.log.lock().bauds.clone()
    }

    /// What the ST-LINK has not understood so far, which then no longer fails the test.
    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().violations)
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        let violations = self.take_violations();
        if violations.is_empty() {
            return;
        }
        let report = format!("the ST-LINK was misused: {violations:#?}");
        // A second panic would abort the other tests too.
        if thread::panicking() { eprintln!("{report}") } else { panic!("{report}") }
    }
}
