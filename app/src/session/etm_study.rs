//! Follows a trace's ETM windows through the firmware's ELF, in the background.

use std::sync::Arc;

use swoscope_decoder::etm::{Packet, Window};
use swoscope_decoder::firmware::Firmware;

use crate::analysis::{Coverage, CoverageError, Disassembly};
use crate::base::jobs::{Job, Runner};
use crate::model::EtmWindows;

/// The windows, followed through one ELF.
pub(crate) struct EtmStudy {
    firmware: Arc<Firmware>,
    pub(crate) code: Arc<Disassembly>,
    /// How much of the ETM's stream it is of.
    bytes: u64,
    pub(crate) coverage: Result<Coverage, CoverageError>,
}

/// Keeps a study up to date. Disassembling and walking can take seconds.
#[derive(Default)]
pub(crate) struct EtmQuery {
    study: Option<EtmStudy>,
    next: Option<Job<Option<EtmStudy>>>,
}

impl EtmQuery {
    /// On a growing trace it may be a little old.
    pub(crate) fn study(&self) -> Option<&EtmStudy> {
        self.study.as_ref()
    }

    pub(crate) fn refresh(
        &mut self,
        runner: &Runner,
        windows: &EtmWindows,
        firmware: Option<&Arc<Firmware>>,
    ) {
        // A job that has failed stays in its place, so that it is not tried again and again.
        if let Some(Ok(study)) = self.next.as_ref().and_then(Job::poll) {
            self.study = study;
            self.next = None;
        }
        self.study.take_if(|study| firmware.is_none_or(|now| !Arc::ptr_eq(now, &study.firmware)));
        let bytes = windows.totals.bytes;
        let is_current = self.study.as_ref().is_some_and(|study| study.bytes == bytes);
        if is_current || self.next.is_some() {
            return;
        }
        let Some(firmware) = firmware.cloned() else { return };
        let code = self.study.as_ref().map(|study| Arc::clone(&study.code));
        let paths = windows.paths();
        self.next = Some(runner.start("following the instructions", move |_| {
            let code = code.or_else(|| Some(Arc::new(Disassembly::of(firmware.elf.as_ref()?))))?;
            Some(EtmStudy { coverage: Coverage::of(&code, &paths), firmware, code, bytes })
        }));
    }
}

/// How many instructions a window has. That takes no ELF.
pub(crate) fn instruction_count(window: &Window) -> u64 {
    let counts = window.packets.iter().map(|packet| match *packet {
        Packet::Atoms { count, .. } => i64::from(count),
        Packet::Exception { cancels, .. } => -i64::from(cancels),
        _ => 0,
    });
    counts.sum::<i64>().max(0) as u64
}
