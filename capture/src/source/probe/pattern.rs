//! Tries a baud rate, by sending known words through the ITM while the firmware sends nothing.

use std::time::Duration;

use super::link::Link;
use super::rates::BaudSetting;
use super::registers::itm;
use super::target::Target;
use super::trace_units;
use crate::Diagnosis;
use crate::recording::Record;

/// Long runs of each level, lone bits at both ends of a byte, and the fastest change.
const WORDS: [u32; 4] = [0x55aa_00ff, 0x0180_fe7f, 0x33cc_0ff0, 0xa55a_c33c];
/// One that neither logs nor marks use.
const PORT: u32 = 23;
const POLL_TIME: Duration = Duration::from_millis(2);

/// What came of the pattern.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Echo {
    Whole,
    Garbled(Vec<u8>),
    Nothing,
}

pub(super) fn expected() -> Vec<u8> {
    let header = (PORT as u8) << 3 | 3;
    WORDS.iter().flat_map(|word| [&[header][..], &word.to_le_bytes()].concat()).collect()
}

/// The units must be silent, and are again afterwards.
pub(super) fn try_rate(target: &mut Target, rate: BaudSetting) -> Result<Echo, Diagnosis> {
    match trace_units::open_line(target, rate, false) {
        Ok(()) => {}
        // A receiver may refuse a rate outright. One that has failed does so again later.
        Err(Diagnosis::ProbeFailed { .. } | Diagnosis::AdapterFailed { .. }) => {
            return Ok(Echo::Nothing);
        }
        Err(diagnosis) => return Err(diagnosis),
    }
    let Target { link, settings, .. } = target;
    settings.set(link, itm::TCR, itm::TCR_FIELDS, itm::ITMENA | itm::BUS_ID_1)?;
    settings.set_unchecked(link, itm::TER, u32::MAX, 1 << PORT)?;
    let mut echo = send(&mut target.link)?;
    // A glitch can spoil the first bytes at any rate.
    if matches!(echo, Echo::Garbled(_)) {
        echo = send(&mut target.link)?;
    }
    trace_units::silence(target)?;
    Ok(echo)
}

fn send(link: &mut Link) -> Result<Echo, Diagnosis> {
    for word in WORDS {
        link.write(itm::STIMULUS.offset("ITM_STIM", 4 * PORT), word)?;
        trace_units::wait_until_sent(link)?;
    }
    let expected = expected();
    let deadline = link.host.now() + 4 * (POLL_TIME + link.receiver().latency());
    let mut records = Vec::new();
    loop {
        let is_last = link.host.now() >= deadline;
        link.take_swo(&mut records)?;
        let bytes: Vec<u8> = records.iter().flat_map(Record::bytes).copied().collect();
        if bytes.windows(expected.len()).any(|window| window == expected) {
            return Ok(Echo::Whole);
        }
        if is_last {
            return Ok(if bytes.is_empty() { Echo::Nothing } else { Echo::Garbled(bytes) });
        }
        link.host.sleep(POLL_TIME);
    }
}

/// The first of `rates` that carries the pattern.
pub(super) fn first_good(
    target: &mut Target,
    rates: &[BaudSetting],
) -> Result<Option<BaudSetting>, Diagnosis> {
    for &rate in rates {
        if try_rate(target, rate)? == Echo::Whole {
            return Ok(Some(rate));
        }
    }
    Ok(None)
}
