//! Sets an ETMv3 to trace from one DWT comparator's match to another's.

use std::time::Duration;

use swoscope_decoder::{Comparator, StreamId};

use super::comparators;
use super::families::Core;
use super::link::Link;
use super::registers::{UNLOCK_KEY, dwt, etm};
use super::settings::Settings;
use crate::{Diagnosis, TracedFunction};

pub(super) const ITM_STREAM: StreamId = StreamId(1);
pub(super) const ETM_STREAM: StreamId = StreamId(2);

/// Says why the chip cannot trace instructions, if it cannot.
pub(super) fn check(link: &mut Link, core: Core) -> Result<(), Diagnosis> {
    match core {
        Core::M3 | Core::M4 if link.read(etm::ROM_ENTRY)? & 1 == 1 => Ok(()),
        Core::M0 | Core::M23 | Core::M3 | Core::M4 => Err(Diagnosis::NoEtm),
        Core::M7 | Core::M33 | Core::Other => Err(Diagnosis::EtmV4),
    }
}

/// A function, and the comparators that it has been given: the start's first.
pub(super) struct FunctionTrace {
    function: TracedFunction,
    comparators: Vec<Comparator>,
}

impl FunctionTrace {
    pub(super) fn new(function: TracedFunction) -> Self {
        Self { function, comparators: Vec::new() }
    }

    /// The core is never stalled for it, so what does not fit the link is lost.
    pub(super) fn start(
        &mut self,
        link: &mut Link,
        settings: &mut Settings,
    ) -> Result<(), Diagnosis> {
        let TracedFunction { name, start, stops } = &self.function;
        if self.comparators.is_empty() {
            let free = comparators::free(link)?.0;
            let needed = 1 + stops.len();
            if free.len() < needed {
                return Err(Diagnosis::TooManyExits {
                    name: name.clone(),
                    needed,
                    free: free.len(),
                });
            }
            self.comparators = free.into_iter().rev().take(needed).collect();
        }
        link.write(etm::LAR, UNLOCK_KEY)?;
        settings.set(link, etm::CR, etm::POWER_DOWN, 0)?;
        pause(link, settings)?;
        for (&comparator, address) in self.comparators.iter().zip([start].into_iter().chain(stops))
        {
            settings.set_unchecked(link, dwt::comp(comparator), u32::MAX, address.0)?;
            settings.set_unchecked(link, dwt::mask(comparator), u32::MAX, 0)?;
            settings.set(
                link,
                dwt::function(comparator),
                dwt::FUNCTION_FIELDS,
                dwt::FUNCTION_ETM_ON_PC,
            )?;
        }
        let inputs = |comparators: &[Comparator]| {
            comparators.iter().map(|comparator| 1 << comparator.0).sum::<u32>()
        };
        let starts = inputs(&self.comparators[..1]);
        let stops = inputs(&self.comparators[1..]);
        settings.set(link, etm::TESSEICR, u32::MAX, starts | stops << etm::STOP_SHIFT)?;
        settings.set_unchecked(link, etm::TECR1, etm::EXCLUDE_ONLY, etm::EXCLUDE_ONLY)?;
        settings.set(link, etm::TECR1, etm::START_STOP, etm::START_STOP)?;
        settings.set_unchecked(link, etm::TEEVR, etm::EVENT_FIELDS, etm::ALWAYS)?;
        settings.set_unchecked(link, etm::TRIGGER, etm::EVENT_FIELDS, etm::NEVER)?;
        settings.set_unchecked(link, etm::SR, etm::SR_STARTED, 0)?;
        settings.set(link, etm::TRACEIDR, etm::TRACE_ID, ETM_STREAM.0.into())?;
        settings.set_unchecked(link, etm::CR, etm::CR_OPTIONS, etm::PORT_8_BITS)?;
        settings.set(link, etm::CR, etm::ETMEN, etm::ETMEN)?;
        settings.set(link, etm::CR, etm::PROGRAMMING, 0)
    }
}

/// Stops the trace, which is the only state in which the ETM's registers may be written.
pub(super) fn pause(link: &mut Link, settings: &mut Settings) -> Result<(), Diagnosis> {
    settings.set_unchecked(link, etm::CR, etm::PROGRAMMING, etm::PROGRAMMING)?;
    for _ in 0..20 {
        if link.read(etm::SR)? & etm::SR_PROGRAMMING != 0 {
            break;
        }
        link.host.sleep(Duration::from_millis(1));
    }
    Ok(())
}
