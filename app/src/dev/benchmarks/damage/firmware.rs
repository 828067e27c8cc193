//! Seeded firmware whose every run is known: a preemptive schedule, and the packets that it makes.

use std::collections::BTreeMap;

use fastrand::Rng;

/// Three seconds at 100 MHz.
const TRACE_CYCLES: u64 = 300_000_000;
pub(super) const SYNC_CYCLES: u64 = 1 << 24;
const SAMPLE_CYCLES: u64 = 16_384;
const STACKING_CYCLES: u64 = 12;
const TAIL_CHAIN_CYCLES: u64 = 4;
const UNSTACKING_CYCLES: u64 = 8;
/// Between two writes of one handler, and after its last.
const WRITE_CYCLES: u64 = 900;

/// What a handler writes at the end of each run.
#[derive(Clone, Copy)]
enum Writes {
    Nothing,
    Variable,
    Line,
    Marks,
}

#[derive(Clone, Copy)]
struct Handler {
    number: u8,
    period: u64,
    /// The least and the most cycles of work in a run.
    work: (u64, u64),
    writes: Writes,
}

const fn handler(number: u8, period: u64, work: (u64, u64), writes: Writes) -> Handler {
    Handler { number, period, work, writes }
}

pub(super) struct Workload {
    pub(super) name: &'static str,
    /// The most urgent first.
    handlers: &'static [Handler],
    is_sampled: bool,
    pub(super) cycles_per_byte: u64,
    pub(super) is_framed: bool,
}

const MEGABAUD_2: u64 = 500;
const MEGABAUD_25: u64 = 40;

const CONTROL_LOOP: Workload = Workload {
    name: "plain",
    handlers: &[
        handler(41, 62_500, (700, 1_100), Writes::Nothing),
        handler(15, 100_000, (250, 330), Writes::Nothing),
        handler(27, 83_003, (6_000, 9_000), Writes::Nothing),
        handler(53, 410_017, (25_000, 40_000), Writes::Nothing),
    ],
    is_sampled: false,
    cycles_per_byte: MEGABAUD_25,
    is_framed: false,
};

pub(super) const WORKLOADS: [Workload; 6] = [
    CONTROL_LOOP,
    Workload {
        name: "samples, watch and log",
        handlers: &[
            handler(34, 125_000, (1_500, 2_500), Writes::Variable),
            handler(15, 100_000, (200, 300), Writes::Nothing),
            handler(46, 230_003, (10_000, 16_000), Writes::Nothing),
            handler(70, 2_500_009, (4_000, 9_000), Writes::Line),
        ],
        is_sampled: true,
        ..CONTROL_LOOP
    },
    Workload {
        name: "marks",
        handlers: &[
            handler(44, 100_003, (500, 1_000), Writes::Nothing),
            handler(15, 100_000, (100, 150), Writes::Nothing),
            handler(51, 150_001, (2_000, 5_000), Writes::Marks),
        ],
        ..CONTROL_LOOP
    },
    Workload {
        name: "short handlers at 2 Mbaud",
        handlers: &[
            handler(72, 72_569, (300, 500), Writes::Nothing),
            handler(54, 190_011, (200, 300), Writes::Nothing),
            handler(15, 100_000, (35, 40), Writes::Nothing),
        ],
        cycles_per_byte: MEGABAUD_2,
        ..CONTROL_LOOP
    },
    Workload {
        name: "sparse",
        handlers: &[
            handler(22, 3_100_007, (900, 1_400), Writes::Nothing),
            handler(19, 7_000_003, (30_000, 60_000), Writes::Nothing),
        ],
        ..CONTROL_LOOP
    },
    Workload { name: "formatter frames", is_framed: true, ..CONTROL_LOOP },
];

/// The least and the most that a figure truly was, in cycles.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extremes {
    pub(super) min: u64,
    pub(super) max: u64,
}

impl Default for Extremes {
    fn default() -> Self {
        Self { min: u64::MAX, max: 0 }
    }
}

impl Extremes {
    pub(super) fn add(&mut self, cycles: u64) {
        self.min = self.min.min(cycles);
        self.max = self.max.max(cycles);
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Truth {
    pub(super) elapsed: Extremes,
    pub(super) execution: Extremes,
    pub(super) period: Extremes,
}

pub(super) struct Packet {
    pub(super) at: u64,
    pub(super) bytes: Vec<u8>,
}

/// What the firmware did.
pub(super) struct History {
    /// In order of time.
    pub(super) packets: Vec<Packet>,
    /// By exception number.
    pub(super) truth: BTreeMap<u8, Truth>,
}

impl History {
    pub(super) fn of(workload: &Workload, rng: &mut Rng) -> Self {
        let handlers = workload.handlers;
        let mut core = Core {
            releases: handlers.iter().map(|handler| rng.u64(1..handler.period)).collect(),
            last_starts: vec![None; handlers.len()],
            handlers,
            rng,
            now: 0,
            history: Self { packets: Vec::new(), truth: BTreeMap::new() },
        };
        core.work(TRACE_CYCLES, handlers.len());
        let Core { mut history, now: end, .. } = core;
        if workload.is_sampled {
            for at in (SAMPLE_CYCLES..end).step_by(SAMPLE_CYCLES as usize) {
                let pc = 0x0800_0000 + 2 * rng.u32(..0x6000);
                history.packets.push(Packet { at, bytes: word_packet(0x17, pc) });
            }
        }
        for at in (SYNC_CYCLES..end).step_by(SYNC_CYCLES as usize) {
            history.packets.push(Packet { at, bytes: vec![0, 0, 0, 0, 0, 0x80] });
        }
        history.packets.sort_by_key(|packet| packet.at);
        history
    }
}

struct Core<'a> {
    handlers: &'static [Handler],
    rng: &'a mut Rng,
    now: u64,
    /// For each handler, when it is next due and when it last started.
    releases: Vec<u64>,
    last_starts: Vec<Option<u64>>,
    history: History,
}

impl Core<'_> {
    /// Works for `cycles` in the handler at `level`, or in thread mode below all of them. Returns
    /// the time that other handlers ran meanwhile.
    fn work(&mut self, mut cycles: u64, level: usize) -> u64 {
        let mut preempted = 0;
        loop {
            let release = self.releases[..level].iter().copied().min().unwrap_or(u64::MAX);
            let done = cycles.min(release.saturating_sub(self.now));
            self.now += done;
            cycles -= done;
            if cycles == 0 {
                return preempted;
            }
            let mut latency = STACKING_CYCLES;
            while let Some(due) = (0..level).find(|&index| self.releases[index] <= self.now) {
                self.now += latency;
                preempted += self.run(due);
                latency = TAIL_CHAIN_CYCLES;
            }
            self.now += UNSTACKING_CYCLES;
            let resumed = self.handlers.get(level).map_or(0, |handler| handler.number);
            self.send(vec![0x0e, resumed, 0x30]);
        }
    }

    /// Runs a handler from entry to exit, and returns how long that took.
    fn run(&mut self, index: usize) -> u64 {
        let Handler { number, period, work: (least, most), writes } = self.handlers[index];
        let start = self.now;
        self.releases[index] += period;
        self.send(vec![0x0e, number, 0x10]);
        let cycles = self.rng.u64(least..=most);
        let mut preempted = self.work(cycles, index);
        for packet in self.packets_of(writes) {
            self.send(packet);
            preempted += self.work(WRITE_CYCLES, index);
        }
        self.send(vec![0x0e, number, 0x20]);

        let elapsed = self.now - start;
        let truth = self.history.truth.entry(number).or_default();
        truth.elapsed.add(elapsed);
        truth.execution.add(elapsed - preempted);
        if let Some(last_start) = self.last_starts[index].replace(start) {
            truth.period.add(start - last_start);
        }
        elapsed
    }

    fn packets_of(&mut self, writes: Writes) -> Vec<Vec<u8>> {
        match writes {
            Writes::Nothing => Vec::new(),
            Writes::Variable => vec![word_packet(0x8f, self.rng.u32(..4096))],
            Writes::Line => {
                let line = format!("Heat (max) {} C\n", self.rng.u32(20..90));
                line.bytes().map(|byte| vec![0x01, byte]).collect()
            }
            Writes::Marks => {
                let id = self.rng.u8(1..40);
                [29, 30, 31].into_iter().map(|port| vec![port << 3 | 1, id]).collect()
            }
        }
    }

    fn send(&mut self, bytes: Vec<u8>) {
        self.history.packets.push(Packet { at: self.now, bytes });
    }
}

fn word_packet(header: u8, word: u32) -> Vec<u8> {
    [&[header][..], &word.to_le_bytes()].concat()
}
