//! The quick way through a healthy stream, nearly all of which is single packets of known origins
//! with exact timestamps. It stops at anything that the review would have to think about.

use super::packet::{Packet, exact_timestamp, parse};
use super::review::Review;
use super::strays::Origin;
use crate::{Action, Cycles, Event, EventKind, Exception, Port, ProbeNote, Watch};

const EXCEPTION_HEADER: u8 = 0x0e;
const EXCEPTION_BYTES: usize = 3;

/// A run of packets that each came with a timestamp of their own.
#[derive(Clone, Copy, Default)]
pub(super) struct Pairs {
    pub(super) count: u64,
    pub(super) len: usize,
    pub(super) last_packet_len: usize,
}

/// The clock's state before the first pair.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub(super) now: Cycles,
    pub(super) prescaler: u64,
    pub(super) page: u8,
}

/// Adds the events of the pairs at the front of `bytes`, and sets their headers in `headers`.
#[inline(never)]
pub(super) fn take(
    bytes: &[u8],
    Start { mut now, prescaler, page }: Start,
    review: &mut Review,
    events: &mut Vec<Event>,
    headers: &mut [bool; 256],
) -> Pairs {
    let due = review.due();
    let longest_delta = review.signs.longest_delta;
    let events_before = events.len();
    let date = |after_packet: &[u8], now: Cycles| {
        let (delta, len) = exact_timestamp(after_packet.first_chunk()?)?;
        let next = Cycles(now.0 + u64::from(delta) * prescaler + 1);
        (next < due && delta <= longest_delta).then_some((next, len))
    };
    let mut rest = bytes;
    let mut last_packet_len = 0;
    while let Some(window) = rest.first_chunk::<16>() {
        let header = window[0];
        if header == EXCEPTION_HEADER {
            // A number that is known has been found valid before.
            let number = Exception(u16::from_le_bytes([window[1], window[2] & 1]));
            let function = usize::from((window[2] & !1).rotate_right(4)).wrapping_sub(1);
            let Some(&action) = [Action::Enter, Action::Exit, Action::Return].get(function) else {
                break;
            };
            let Some((next, stamp_len)) = date(&window[EXCEPTION_BYTES..], now) else { break };
            if !review.strays.knows(Origin::of_exception(number))
                || !review.nesting.take_expected(number, action, next)
            {
                break;
            }
            events.push(Event::new(next, EventKind::Exception { number, action }));
            now = next;
            last_packet_len = stamp_len;
            rest = &rest[EXCEPTION_BYTES + stamp_len..];
            continue;
        }
        if !review.strays.knows(Origin::of_header(header)) {
            break;
        }
        let Ok((packet, len)) = parse(window) else { break };
        let Some((next, stamp_len)) = date(&window[len & 7..], now) else { break };
        let kind = match packet {
            Packet::PcSample(pc) if prescaler > 1 || review.samples.take_expected(next) => {
                EventKind::PcSample(pc)
            }
            Packet::Stimulus { port, width, value } if port != ProbeNote::PORT.0 => {
                EventKind::Stimulus { port: Port(page * 32 + port), width, value }
            }
            Packet::DataValue(id, access, width, value) => {
                EventKind::Watch(Watch::new(id).with_value(access, width, value))
            }
            _ => break,
        };
        events.push(Event::new(next, kind));
        headers[usize::from(header)] = true;
        now = next;
        last_packet_len = stamp_len;
        rest = &rest[len + stamp_len..];
    }
    let count = (events.len() - events_before) as u64;
    Pairs { count, len: bytes.len() - rest.len(), last_packet_len }
}
