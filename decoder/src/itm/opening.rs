//! Tells whether a stream starts with a whole packet, or with the tail of one that passes for it.

use super::packet::{Lag, Packet, parse};

/// Packets in a row that show what is usual in a stream.
const USUAL_PACKETS: usize = 4;
/// A reading that starts inside a packet falls into step within about this many bytes.
const MAX_MISREAD_BYTES: usize = 16;

/// Where a reading of `window` from its first byte is shown to be out of step: a place inside one
/// of its first packets at which far more usual packets start.
pub(super) fn hidden_start(window: &[u8]) -> Option<usize> {
    let packets = split(window);
    let mut at = 0;
    let mut has_oddity = false;
    for (index, &(packet, bytes)) in packets.iter().enumerate() {
        let is_in_step =
            matches!(packet, Packet::Exception { .. } | Packet::Sync | Packet::Padding);
        if at > MAX_MISREAD_BYTES || is_in_step {
            break;
        }
        has_oddity |= !is_usual(&packets, index);
        let is_start = |&start: &usize| {
            let other = split(&window[start..]);
            let is_distinctive = starts_with_exception(&other);
            other.len() > 2 * USUAL_PACKETS
                && (is_distinctive || (has_oddity && is_shapeless(other[0].0)))
                && (0..USUAL_PACKETS).all(|index| is_usual(&other, index))
        };
        if let Some(start) = (at + 1..at + bytes.len()).find(is_start) {
            return Some(start);
        }
        at += bytes.len();
    }
    None
}

/// Whether the first packet of `window` is better explained as the end of another. Only a packet
/// with no distinctive shape, whose header does not come again, ever is.
pub(super) fn starts_with_tail(window: &[u8]) -> bool {
    let packets = split(window);
    let [(first, bytes), (second, _), ..] = packets[..] else { return false };
    let rest = &packets[1..];
    if is_usual(&packets, 0) {
        return false;
    }
    match (first, second) {
        // It has a timestamp, but so has the end of a longer packet.
        (_, Packet::Timestamp { .. }) => rest.iter().any(|&(packet, other)| {
            !is_timestamp(packet) && other.len() > bytes.len() && other.last() == bytes.last()
        }),
        (
            Packet::DataPc(..) | Packet::DataAddress(..),
            Packet::DataAddress(..) | Packet::DataValue(..),
        ) => false,
        _ => dates_each_packet(rest),
    }
}

/// The packets up to the first that is malformed or incomplete, each with its bytes.
fn split(mut bytes: &[u8]) -> Vec<(Packet, &[u8])> {
    let mut packets = Vec::new();
    while let Ok((packet, len)) = parse(bytes) {
        packets.push((packet, &bytes[..len]));
        bytes = &bytes[len..];
    }
    packets
}

/// Whether the first timestamp is exact, and each later exact one dates one event.
fn dates_each_packet(packets: &[(Packet, &[u8])]) -> bool {
    let mut events = 0;
    let mut timestamps = 0;
    for &(packet, _) in packets {
        match packet {
            Packet::Timestamp { lag, .. } => {
                let is_first = timestamps == 0;
                let is_exact = lag == Lag::None;
                if (is_first && !is_exact) || (!is_first && is_exact && events > 1) {
                    return false;
                }
                timestamps += 1;
                events = 0;
            }
            Packet::DataPc(..) | Packet::DataAddress(..) | Packet::Sync => {}
            _ => events += 1,
        }
    }
    timestamps >= USUAL_PACKETS
}

/// Whether the first packet is an exception's, with a timestamp or with a number that comes again.
fn starts_with_exception(packets: &[(Packet, &[u8])]) -> bool {
    let [(Packet::Exception { number, .. }, _), ref rest @ ..] = *packets else { return false };
    let is_same =
        |packet| matches!(packet, Packet::Exception { number: other, .. } if other == number);
    rest.first().is_some_and(|&(next, _)| is_timestamp(next))
        || rest.iter().any(|&(other, _)| is_same(other))
}

/// Whether a packet has a distinctive shape, or a header that comes again.
fn is_usual(packets: &[(Packet, &[u8])], index: usize) -> bool {
    let (packet, bytes) = packets[index];
    let recurs = || packets[index + 1..].iter().any(|(_, other)| other[0] == bytes[0]);
    packet != Packet::Reserved && (!is_shapeless(packet) || recurs())
}

fn is_timestamp(packet: Packet) -> bool {
    matches!(packet, Packet::Timestamp { .. })
}

fn is_shapeless(packet: Packet) -> bool {
    matches!(
        packet,
        Packet::Stimulus { .. }
            | Packet::Counter(_)
            | Packet::PmuOverflow(_)
            | Packet::PcSample(_)
            | Packet::DataMatch(_)
            | Packet::DataPc(..)
            | Packet::DataAddress(..)
            | Packet::DataValue(..)
    )
}
