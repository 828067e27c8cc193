//! Five bursts from real chips. Their timestamps are as the chips sent them, and the times of late
//! packets are those that fit.

use super::Source::{Exception, Sample, Watch};
use super::*;

/// A cycle, a source and a length.
type Offer = (u64, Source, usize);
/// A delta and a TC field.
type Stamp = (u64, u8);

fn timestamps(depth: usize, cycles_per_bit: u64, offers: &[Offer]) -> Vec<Stamp> {
    let mut fifo = Fifo::started_at(0);
    fifo.config =
        FifoConfig { depth, cycles_per_byte: 10 * cycles_per_bit, cycles_per_tick: Some(1) };
    for &(at, source, len) in offers {
        fifo.offer(at + 1, source, &[0; 5][..len]);
    }
    fifo.advance(offers[offers.len() - 1].0 + 500 * cycles_per_bit);

    let mut stamps = Vec::new();
    let mut bytes = fifo.sent.into_iter();
    while let Some(header) = bytes.find(|&byte| byte != 0) {
        if header < 0x80 {
            stamps.push((u64::from(header >> 4), 0));
            continue;
        }
        let mut delta = 0;
        for (byte, shift) in bytes.by_ref().zip([0, 7, 14]) {
            delta |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        stamps.push((delta, header >> 4 & 3));
    }
    stamps
}

fn exceptions<const N: usize>(times: [u64; N]) -> [Offer; N] {
    times.map(|at| (at, Exception, 3))
}

/// From screenshots in PascalBod/stm32-swv.
#[test]
fn a_systick_of_an_stm32l476() {
    let offers = exceptions([79_956, 79_991, 79_999]);
    assert_eq!(timestamps(20, 40, &offers), [(79_956, 0), (34, 0), (7, 0)]);
    assert_ne!(timestamps(16, 40, &offers)[2], (7, 0));
}

/// From japaric/itm-tools.
#[test]
fn a_preemption_and_a_tail_chain_of_an_stm32f103() {
    let offers = exceptions([30, 51, 580, 584, 853, 861]);
    assert_eq!(timestamps(20, 4, &offers), [30, 20, 528, 3, 268, 7].map(|delta| (delta, 0)));
}

/// From cargo-rtic-scope's example, which has it three times.
#[test]
fn the_late_timestamp_of_an_stm32f401_takes_twenty_bytes() {
    let offers = exceptions([1_995_981, 1_997_717, 1_997_721, 1_999_000]);
    let fits = |&depth: &usize| {
        let stamps = timestamps(depth, 139, &offers);
        matches!(stamps[..], [(1_995_981, 0), (1735, 0), (3, 0), (2273..=2401, 1)])
    };
    assert_eq!((8..40).filter(fits).collect::<Vec<_>>(), [20]);
}

/// From the history of Open-CMSIS-Pack/devtools, by Arm Limited.
#[test]
fn two_bursts_of_an_stm32h7b3_take_twenty_six() {
    let counter = |at| (at, Sample, 2);
    let writes = |at: u64| {
        [(0, 2), (44, 5), (130, 5), (330, 5), (2711, 2)]
            .map(|(after, len)| (at + after, Watch, len))
    };
    let first =
        [&[counter(16_383)], &writes(27_289)[..], &[counter(32_767), counter(49_151)]].concat();
    let second = [&[counter(16_383)], &writes(16_513)[..], &[counter(32_767)]].concat();
    let fits = |&depth: &usize| {
        timestamps(depth, 70, &first)
            == [
                (16_383, 0),
                (10_905, 0),
                (43, 0),
                (85, 0),
                (516, 1),
                (3499, 1),
                (3499, 3),
                (14_214, 0),
            ]
            && timestamps(depth, 70, &second)
                == [(16_383, 0), (129, 0), (43, 0), (85, 0), (5286, 3), (10_836, 0)]
    };
    assert_eq!((8..40).filter(fits).collect::<Vec<_>>(), [26]);
}

/// Both are in the STM32F105 capture of sigrok-dumps.
#[test]
fn a_waiting_packet_is_overwritten_by_its_kind_and_overtaken_by_a_store() {
    let mut fifo = Fifo::started_at(0);
    fifo.config = FifoConfig { depth: 8, cycles_per_byte: 100, cycles_per_tick: None };
    fifo.offer(1, Watch, &[1; 8]);
    fifo.offer(2, Exception, &[2; 3]);
    fifo.offer(3, Exception, &[3; 3]);
    fifo.offer(4, Source::Stimulus, &[4; 2]);
    fifo.advance(10_000);
    assert_eq!(fifo.sent[8..], [4, 4, OVERFLOW, 3, 3, 3]);
}
