//! Tries prescaled timestamps on the chip, since no capture shows how they add up.

use std::time::Duration;

use swoscope_decoder::{Cycles, Decoder, Framing, Hz, Options, Prescaler};

use super::rates::BaudSetting;
use super::registers::dwt;
use super::sources::Sources;
use super::target::Target;
use super::trace_units;
use crate::Diagnosis;

/// The first sync comes within one period, and the audit needs the next and a timestamp after it.
const MAX_PERIODS: f64 = 3.5;

/// Whether the sync audit vouches for a period of the firmware's own trace. The units must be
/// silent, and are again afterwards.
pub(super) fn adds_up(
    target: &mut Target,
    rate: BaudSetting,
    clock: Hz,
    prescaler: Prescaler,
) -> Result<bool, Diagnosis> {
    let mut options = Options::default();
    options.framing = Some(Framing::Plain);
    options.prescaler = prescaler;
    options.sync_period = Some(Cycles(dwt::SYNC_PERIOD_CYCLES));
    let mut decoder = Decoder::new(options);

    trace_units::open_line(target, rate, false)?;
    match trace_units::start_sources(target, Sources::EXCEPTIONS, prescaler) {
        // A chip need not have a prescaler.
        Err(Diagnosis::SetupRefused { .. }) => return trace_units::silence(target).map(|()| false),
        result => result?,
    }
    let link = &mut target.link;
    let period = dwt::SYNC_PERIOD_CYCLES as f64 / clock.0.max(1) as f64;
    let deadline = link.host.now() + Duration::from_secs_f64(MAX_PERIODS * period);
    while link.host.now() < deadline && decoder.counts().audited_cycles == Cycles::ZERO {
        let mut records = Vec::new();
        link.take_swo(&mut records)?;
        for record in records {
            record.feed_to(&mut decoder);
        }
        link.rest();
    }
    trace_units::silence(target)?;
    let counts = decoder.counts();
    // A counter that runs too fast can still fill a whole number of periods.
    let periods = counts.audited_cycles.0 as f64 / dwt::SYNC_PERIOD_CYCLES as f64;
    Ok((0.5..1.5).contains(&periods) && counts.damaged_places == 0)
}
