//! The chip's registers, and the way from its ITM to the probe's buffer.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::cpu::{Cpu, TrueRun};
use super::dwt::Comparator;
use super::etm::{self, Etm};
use super::itm::{self, Itm, ItmConfig};
use super::part::{BusAddress, Part};
use super::workload;
use crate::host_clock::HostClock;

const ITM_TER: u32 = 0xe000_0e00;
const ITM_TCR: u32 = 0xe000_0e80;
const DWT_CTRL: u32 = 0xe000_1000;
const DWT_CYCCNT: u32 = 0xe000_1004;
const DWT_COMP: u32 = 0xe000_1020;
const ICTR: u32 = 0xe000_e004;
const NVIC_ISER: u32 = 0xe000_e100;
const NVIC_IPR: u32 = 0xe000_e400;
const CPUID: u32 = 0xe000_ed00;
const AIRCR: u32 = 0xe000_ed0c;
const SHPR: u32 = 0xe000_ed18;
const DHCSR: u32 = 0xe000_edf0;
const DEMCR: u32 = 0xe000_edfc;
const ROM_ETM: u32 = 0xe00f_f014;
const LAR: u32 = 0xfb0;
/// How often the function that the ETM traces is called.
const WINDOW_CYCLES: u64 = 2_000_000;

const PROBE_BUFFER_BYTES: usize = 4096;
const PROBE_FASTEST_BAUD: u32 = 2_250_000;
/// Nobody watched a board that has been left alone for longer, so that time is skipped.
const MAX_CATCH_UP: Duration = Duration::from_secs(5);

/// Something wrong with the board, outside its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(test), allow(dead_code))]
pub(crate) enum Trouble {
    Unplugged,
    ProbeRefuses(std::io::ErrorKind),
    NoPower,
    SolderBridgeOpen,
}

type Incident = Box<dyn FnOnce(&mut Board) + Send>;

pub(crate) struct Board {
    part: Part,
    pub(crate) host: HostClock,
    caught_up: Duration,
    /// The cycle that the core should have reached, in billionths.
    due_nanocycles: u128,
    pub(crate) clock_hz: u64,
    pub(super) cpu: Cpu,
    itm: Itm,
    pub(crate) etm: Option<Etm>,
    /// The cycle at which the ITM was last switched on.
    trace_origin: u64,
    pub(crate) registers: BTreeMap<BusAddress, u32>,
    cycle_counter: u32,
    is_halted: bool,
    was_reset: bool,
    pub(super) halts: u32,
    pub(crate) trouble: Option<Trouble>,
    /// What is going to happen to it, in order of time.
    pub(crate) incidents: VecDeque<(Duration, Incident)>,
    probe_baud: Option<u32>,
    pub(super) probe_buffer: Vec<u8>,
    noise: fastrand::Rng,
}

impl Board {
    pub(crate) fn new(part: Part, seed: u64, host: HostClock) -> Self {
        let core = |(address, value)| ((part.core_port, address), value);
        let (output_port, output) = part.output;
        let mut registers: BTreeMap<_, _> =
            [(CPUID, part.cpuid), (ICTR, 2), (DWT_CTRL, 0x4000_0000)].map(core).into();
        // Out of reset the pin is Manchester-coded and framed, and SWOENA can be anything.
        registers
            .extend([((output_port, output + 0xf0), 1), ((output_port, output + 0x304), 0x102)]);
        registers
            .extend([(ITM_TCR, 0x10)].into_iter().chain(part.preset.iter().copied()).map(core));
        registers
            .extend(part.port_b.map(|moder| core((moder, 0x280))).into_iter().chain(part.idcode));
        for (exception, priority) in workload::priorities() {
            let address =
                if exception < 16 { SHPR + exception - 4 } else { NVIC_IPR + exception - 16 };
            *registers.entry((part.core_port, address & !3)).or_default() |=
                (16 - priority) << 4 << (8 * (address & 3));
            if let Some(irq) = exception.checked_sub(16) {
                *registers.entry((part.core_port, NVIC_ISER + irq / 32 * 4)).or_default() |=
                    1 << (irq % 32);
            }
        }
        Self {
            part,
            caught_up: host.now(),
            host,
            due_nanocycles: 0,
            clock_hz: part.clock_hz,
            cpu: Cpu::new(seed),
            itm: Itm::default(),
            etm: Some(Etm::default()),
            trace_origin: 0,
            registers,
            cycle_counter: 0,
            is_halted: false,
            was_reset: true,
            halts: 0,
            trouble: None,
            incidents: VecDeque::new(),
            probe_baud: None,
            probe_buffer: Vec::new(),
            noise: fastrand::Rng::with_seed(seed),
        }
    }

    pub(super) fn has_port(&self, port: u8) -> bool {
        port <= self.part.core_port.max(self.part.output.0)
    }

    pub(crate) fn stored(&self, place: BusAddress) -> u32 {
        self.registers.get(&place).copied().unwrap_or(0)
    }

    fn core(&self, address: u32) -> u32 {
        self.stored((self.part.core_port, address))
    }

    fn output(&self, offset: u32) -> u32 {
        self.stored((self.part.output.0, self.part.output.1 + offset))
    }

    fn dbgmcu(&self) -> u32 {
        self.part.idcode.map_or(0, |((port, address), _)| self.stored((port, address + 4)))
    }

    fn has_trcena(&self) -> bool {
        self.core(DEMCR) >> 24 & 1 == 1
    }

    pub(super) fn read(&mut self, place: BusAddress) -> u32 {
        match place.1 {
            _ if place.0 != self.part.core_port => self.stored(place),
            ..0xe000_2000 if place.1 >= 0xe000_0000 && !self.has_trcena() => 0,
            DWT_CYCCNT => self.cycle_counter,
            ROM_ETM => 0xfff4_2002 | u32::from(self.etm.is_some()),
            address
                if let Some(etm) = &self.etm
                    && etm::ADDRESSES.contains(&address) =>
            {
                etm.read(address)
            }
            address
                if let Some(rtt) = &self.cpu.rtt
                    && rtt.addresses().contains(&address) =>
            {
                rtt.read(address)
            }
            ITM_TCR => self.stored(place) | u32::from(self.itm.is_busy()) << 23,
            DHCSR => {
                let was_reset = u32::from(std::mem::take(&mut self.was_reset));
                self.stored(place) | 1 << 16 | u32::from(self.is_halted) << 17 | was_reset << 25
            }
            _ => self.stored(place),
        }
    }

    pub(crate) fn write(&mut self, place: BusAddress, mut value: u32) {
        let (port, address) = place;
        let is_own_block = self.part.output.0 != self.part.core_port && port == self.part.output.0;
        let is_dbgmcu = self.part.idcode.is_some_and(|((_, idcode), _)| address == idcode + 4);
        let has_lock =
            (is_own_block && !is_dbgmcu) || (0xe000_0000..0xe000_1000).contains(&address);
        let is_locked = has_lock
            && address & 0xfff != LAR
            && self.stored((port, address & !0xfff | LAR)) != 0xc5ac_ce55;
        match address {
            _ if is_locked => return,
            0xe000_0000..0xe000_2000 if !self.has_trcena() => return,
            _ if let Some(etm) = &mut self.etm
                && etm::ADDRESSES.contains(&address) =>
            {
                return etm.write(address, value);
            }
            _ if let Some(rtt) = &mut self.cpu.rtt
                && rtt.addresses().contains(&address) =>
            {
                return rtt.write(address, value);
            }
            DHCSR if value >> 16 != 0xa05f => return,
            DHCSR => {
                // A step ends in another halt at once.
                let halts = value & 1 == 1 && value & 6 != 0;
                self.halts += u32::from(halts && !self.is_halted);
                self.is_halted = halts;
                value &= 0xf;
            }
            AIRCR if value == 0x05fa_0004 => return self.reset(),
            DWT_CYCCNT => {
                self.cycle_counter = value;
                return;
            }
            DWT_CTRL => value = value & 0x00ff_ffff | 0x4000_0000,
            ITM_TCR => {
                value &= !(1 << 23);
                if value & !self.stored(place) & 1 == 1 {
                    self.trace_origin = self.cpu.now;
                    self.itm.start(self.cpu.now);
                }
            }
            _ => {}
        }
        self.registers.insert(place, value);
    }

    /// Gives the firmware another RTT, or none.
    #[cfg(test)]
    pub(crate) fn set_rtt(&mut self, rtt: Option<super::rtt::Rtt>) {
        self.cpu.rtt = rtt;
    }

    /// A system reset, which the debug and trace registers survive.
    pub(crate) fn reset(&mut self) {
        self.was_reset = true;
        self.cpu.reset();
    }

    pub(super) fn listen(&mut self, baud: Option<u32>) {
        self.probe_baud = baud;
        self.probe_buffer.clear();
    }

    pub(super) fn true_runs(&self) -> Vec<TrueRun> {
        let runs = self.cpu.truth.iter().flatten();
        runs.filter_map(|run| run.counted_from(self.trace_origin)).collect()
    }

    pub(super) fn catch_up(&mut self) {
        let now = self.host.now();
        let elapsed = (now - self.caught_up).min(MAX_CATCH_UP);
        self.caught_up = now;
        if !self.is_halted && !elapsed.is_zero() {
            self.due_nanocycles += elapsed.as_nanos() * u128::from(self.clock_hz);
            self.run_until((self.due_nanocycles / 1_000_000_000) as u64);
        }
        while let Some((_, incident)) = self.incidents.pop_front_if(|(at, _)| *at <= now) {
            incident(self);
        }
    }

    fn run_until(&mut self, cycle: u64) {
        let (tcr, ctrl) =
            if self.has_trcena() { (self.core(ITM_TCR), self.core(DWT_CTRL)) } else { (0, 0) };
        let is_on = |bits: u32| tcr & (bits | 1) == bits | 1;
        let is_counting = ctrl & 1 == 1;
        let sync_tap = ctrl >> 10 & 3;
        let divisor = u64::from(self.output(0x10) & 0x1fff) + 1;
        let sync_period =
            (is_on(4) && is_counting && sync_tap > 0).then(|| 1 << (22 + 2 * sync_tap));
        let sample_period = (is_on(8) && is_counting && ctrl >> 12 & 1 == 1)
            .then(|| u64::from((ctrl >> 1 & 0xf) + 1) << if ctrl >> 9 & 1 == 1 { 10 } else { 6 });
        let comparator = |number: u32| {
            Comparator([0, 4, 8].map(|offset| self.core(DWT_COMP + 16 * number + offset)))
        };
        let config = ItmConfig {
            sample_period,
            next_sample: sample_period.map(|period| self.cpu.now + period - self.cpu.now % period),
            comparators: if is_on(8) { [0, 1, 2, 3].map(comparator) } else { Default::default() },
            is_armv8: self.part.cpuid >> 12 & 0xf == 0xd,
            exceptions: is_on(8) && ctrl >> 16 & 1 == 1,
            ports: if is_on(0) { self.core(ITM_TER) } else { 0 },
            // With SWOENA the counter runs on the pin's clock, and stands while the line is idle.
            timestamps: is_on(2) && tcr & 0x310 == 0,
            sync_period,
            next_sync: sync_period
                .map(|period| self.cpu.now + period - u64::from(self.cycle_counter) % period),
            cycles_per_byte: 10 * divisor * self.part.output_divider,
        };
        let start = self.cpu.now;
        let slept = self.cpu.idle_cycles;
        self.itm.config = config;
        self.cpu.run_until(cycle, &mut self.itm);
        self.itm.advance(self.cpu.now);

        let sleeps_deeply = self.dbgmcu() & self.part.sleep_bit != self.part.sleep_bit;
        let unclocked = if sleeps_deeply { self.cpu.idle_cycles - slept } else { 0 };
        if is_counting {
            self.cycle_counter =
                self.cycle_counter.wrapping_add((self.cpu.now - start - unclocked) as u32);
        }
        let calls = (self.cpu.now / WINDOW_CYCLES - start / WINDOW_CYCLES) as usize;
        let mut etm_frames = Vec::new();
        if calls > 0
            && let Some(etm) = &self.etm
            && let Some((source, bytes)) = etm.window(config.comparators)
        {
            etm_frames = itm::frame(source, &bytes).repeat(calls);
        }
        self.transmit(10 * self.clock_hz / config.cycles_per_byte, sleeps_deeply, etm_frames);
    }

    /// Takes what the ITM has sent to the probe, if there is a way.
    fn transmit(&mut self, baud: u64, clock_stops: bool, etm_frames: Vec<u8>) {
        let is_framed = self.part.output.0 == self.part.core_port && self.output(0x304) & 2 != 0;
        let mut bytes =
            self.itm.take_sent(is_framed.then_some((self.core(ITM_TCR) >> 16 & 0x7f) as u8));
        if is_framed {
            bytes.extend(etm_frames);
        }
        let has_pin = self.part.port_b.is_none_or(|moder| {
            self.core(moder) >> 6 & 3 == 2 && self.core(moder + 0x20) >> 12 & 0xf == 0
        });
        let is_routed = has_pin
            && self.dbgmcu() & (self.part.pin_bits | 0xc0) == self.part.pin_bits
            && self.part.funnel.is_none_or(|funnel| self.stored(funnel) & 1 == 1)
            && self.trouble != Some(Trouble::SolderBridgeOpen);
        if !is_routed {
            return;
        }
        let Some(probe_baud) = self.probe_baud else { return };
        let mismatch = (baud as f64 / f64::from(probe_baud.min(PROBE_FASTEST_BAUD)) - 1.0).abs();
        if mismatch > 0.03 || self.output(0xf0) != 2 || clock_stops {
            self.noise.fill(&mut bytes);
        }
        bytes.truncate(PROBE_BUFFER_BYTES - self.probe_buffer.len());
        self.probe_buffer.extend(bytes);
    }
}
