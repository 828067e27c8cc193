//! The doctor's steps that try the SWO line.

use std::time::Duration;

use swoscope_decoder::{Cycles, Hz};

use super::chip_steps::Examination;
use super::{Facts, Finding, StepOutcome, not_tried, passed, skipped};
use crate::recording::Record;
use crate::source::probe::clock::CounterSample;
use crate::source::probe::pattern::{self, Echo};
use crate::source::probe::rates::{self, BaudSetting};
use crate::source::probe::registers::{dwt, itm};
use crate::source::probe::target::{PinUse, Target};
use crate::source::probe::{comparators, monitor, trace_units};
use crate::{Baud, Diagnosis, Instruments};

/// Rates that a receiver may take, though they are not chosen unasked.
const FASTER: [u32; 8] =
    [24_000_000, 16_000_000, 12_000_000, 8_000_000, 6_000_000, 4_000_000, 3_000_000, 2_250_000];
const LOAD_TIME: Duration = Duration::from_secs(1);
/// The most of the line that the load takes, so that the chip's FIFO never overflows.
const MAX_USAGE: f64 = 0.85;
/// What the DWT sends each time that its cycle counter has counted a period.
const CYCLE_EVENT: [u8; 2] = [0x05, 0x20];

pub(super) fn baud(examination: &mut Examination<'_>, facts: &mut Facts) -> Finding {
    let target = &mut examination.target;
    if target.chip.lack_of_swo().is_some() {
        return skipped("this chip has no SWO");
    }
    let Some((_, clock)) = examination.clocks else { return not_tried("it needs the clock") };
    trace_units::prepare(target)?;
    let receiver = target.link.receiver();
    let usual = match examination.options.baud {
        Some(wanted) => vec![BaudSetting::asked_for(clock, wanted)?],
        None => rates::ladder(clock, receiver),
    };
    let fastest = usual.first().ok_or(Diagnosis::NoCommonBaud { clock })?.baud;
    let faster = FASTER.into_iter().map(Baud).filter(|&baud| baud <= receiver.fastest_by_hand());
    let faster = faster.filter_map(|baud| BaudSetting::asked_for(clock, baud).ok());

    facts.note("pattern", hex(&pattern::expected()));
    let mut whole = Vec::new();
    let mut is_silent = true;
    for rate in faster.filter(|rate| rate.baud > fastest).chain(usual.iter().copied()) {
        let echo = pattern::try_rate(target, rate)?;
        is_silent &= echo == Echo::Nothing;
        let name = format!("at {:>8} baud", rate.baud.0);
        match echo {
            Echo::Whole => {
                facts.note(name, "whole");
                whole.push(rate);
            }
            Echo::Garbled(bytes) => facts.note(name, format!("garbled: {}", hex(&bytes))),
            Echo::Nothing => facts.note(name, "nothing came"),
        }
    }
    examination.rate = usual.into_iter().find(|rate| whole.contains(rate));
    let Some(rate) = examination.rate else { return Err(why_no_rate_works(target, is_silent)?) };
    passed(match whole[0].baud {
        _ if rate.baud < fastest => format!("{} works, and {fastest} does not", rate.baud),
        best if best > rate.baud => {
            format!("{} works, and so does {best} if it is asked for", rate.baud)
        }
        _ => format!("{} works", rate.baud),
    })
}

fn why_no_rate_works(target: &mut Target, is_silent: bool) -> Result<Diagnosis, Diagnosis> {
    let pin = target.claim_pin(is_silent)?;
    Ok(match &target.link.adapter {
        _ if pin != PinUse::Trace => Diagnosis::PinReassigned,
        _ if !target.chip.is_known() => {
            Diagnosis::ChipNotKnown { core: target.chip.core_name, is_silent }
        }
        _ if !is_silent => Diagnosis::Garbled,
        Some(adapter) => Diagnosis::AdapterSilent { device: adapter.device.clone() },
        None => Diagnosis::LineOpen,
    })
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().take(64).map(|byte| format!("{byte:02x}")).collect()
}

/// Has the DWT send a packet every so many cycles, and counts them while reading registers as a
/// capture does.
pub(super) fn load(examination: &mut Examination<'_>, facts: &mut Facts) -> Finding {
    if examination.target.chip.lack_of_swo().is_some() {
        return skipped("this chip has no SWO");
    }
    let (Some((clock, _)), Some(rate)) = (examination.clocks, examination.rate) else {
        return not_tried("it needs a baud rate that works");
    };
    let usage = |period: Cycles| usage_at(clock, period, rate.baud);
    let Some(period) = Instruments::sample_intervals().filter(|&p| usage(p) <= MAX_USAGE).min()
    else {
        return skipped("the line is too slow for the lightest load that the chip can make");
    };
    let target = &mut examination.target;
    trace_units::open_line(target, rate, false)?;
    let Target { link, settings, .. } = target;
    settings.set(link, itm::TCR, itm::TCR_FIELDS, itm::ITMENA | itm::TXENA | itm::BUS_ID_1)?;
    comparators::set_period(link, settings, period)?;
    link.buffer.max_found_bytes = 0;

    settings.set_unchecked(link, dwt::CTRL, dwt::OTHER_SOURCES, dwt::CYCEVTENA)?;
    let first = CounterSample::take(link)?;
    let mut last = first;
    let mut records = Vec::new();
    while last.time < first.time + LOAD_TIME {
        link.take_swo(&mut records)?;
        if link.host.now() < last.time + monitor::READ_INTERVAL {
            link.rest();
        } else {
            last = CounterSample::take(link)?;
        }
    }
    settings.set_unchecked(link, dwt::CTRL, dwt::OTHER_SOURCES, 0)?;
    trace_units::wait_until_sent(link)?;
    link.host.sleep(2 * link.receiver().latency());
    link.take_swo(&mut records)?;
    facts.note("most bytes waiting in the probe", link.buffer.max_found_bytes);
    trace_units::silence(target)?;

    // A few more are sent before the first reading of the counter, and after the last.
    let at_least = u64::from(last.cycles.wrapping_sub(first.cycles)) / period.0;
    let bytes: Vec<u8> = records.iter().flat_map(Record::bytes).copied().collect();
    let received = bytes.array_windows().filter(|&&pair| pair == CYCLE_EVENT).count();
    let stray_bytes = bytes.len() - CYCLE_EVENT.len() * received;
    let overruns = records.iter().filter(|record| !matches!(record, Record::Bytes(_))).count();
    facts.note("packets sent, at least", at_least);
    facts.note("packets received", received);
    facts.note("stray bytes", stray_bytes);
    facts.note("overruns of the probe", overruns);
    let load = format!("with the line {:.0}% full for a second", usage(period) * 100.0);
    if received as u64 + 1 >= at_least && stray_bytes == 0 && overruns == 0 {
        return passed(format!("nothing was lost {load}"));
    }
    let cure = "Use a lower baud rate, a USB port without a hub, or a computer that is less busy";
    Ok((StepOutcome::Failed, format!("bytes were lost or garbled {load}. {cure}")))
}

fn usage_at(clock: Hz, period: Cycles, baud: Baud) -> f64 {
    CYCLE_EVENT.len() as f64 * clock.0 as f64 / period.0 as f64 / baud.bytes_per_second()
}
