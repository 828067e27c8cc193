//! `swoscope-capture`.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use swoscope_capture::{
    Accesses, Batch, Baud, Capture, Control, Destination, Diagnosis, Error, FirmwareMatch, Input,
    Instructions, Instruments, LinkState, LinkStatus, Live, Overrides, Passage, ProbeInfo,
    ProbeOptions, Progress, RecordingInfo, Rolling, Setup, SimulatedBoard, Source, TracedFunction,
    TrueRun, Update, Watchpoint, chip_families, copy_raw, copy_raw_with, flash, probes, recordings,
    save_as, serial_ports,
};
use swoscope_decoder::firmware::{Firmware, ImageId, Names, Priority, Segment, Variable};
use swoscope_decoder::{
    Address, Comparator, Counts, Cycles, Event, Exception, Hz, Options, Prescaler, StreamId,
    Streams, etm,
};

#[test]
fn exhaustive_enums_have_gained_nothing() {
    let (Accesses::Writes | Accesses::Reads | Accesses::Both) = Accesses::Writes;
    let (FirmwareMatch::Unknown | FirmwareMatch::Match | FirmwareMatch::Mismatch) =
        FirmwareMatch::Unknown;
}

#[test]
fn variants_hold_what_they_held() {
    signatures! {
        Update::Setup => fn(Box<Setup>) -> Update;
        Update::Streams => fn(Streams) -> Update;
        Update::Batch => fn(Batch) -> Update;
        Update::Instructions => fn(Instructions) -> Update;
        Update::Passage => fn(Box<Passage>) -> Update;
        Update::Link => fn(LinkStatus) -> Update;
        Update::Finished => fn(Result<(), Error>) -> Update;
        LinkState::Disconnected => fn(String) -> LinkState;
        Input::File => fn(PathBuf) -> Input;
        Source::Probe => fn(ProbeOptions) -> Source;
        Source::Tcp => fn(String) -> Source;
        Source::Serial => fn(String, Baud) -> Source;
    }
}

#[test]
fn errors_hold_what_they_held() {
    let name = String::new;
    let cause = || io::Error::from(io::ErrorKind::Other);
    let _ = [
        Error::Read { name: name(), cause: cause() },
        Error::Empty { name: name() },
        Error::NotATrace { name: name(), what: "", cure: "" },
        Error::Import { name: name(), problem: String::new() },
        Error::WhichChannel { name: name(), channels: vec![name()] },
        Error::NoItm { name: name() },
        Error::EtmV4 { name: name() },
        Error::NoSuchStream { name: name(), asked: StreamId(1), found: vec![StreamId(2)] },
        Error::NewerRecording { name: name(), version: 2_u32 },
        Error::Exists { name: name() },
        Error::Write { name: name(), cause: cause() },
        Error::Connect { name: name(), cause: cause() },
        Error::Disconnected { name: name(), cause: cause() },
        Error::Board(Diagnosis::NoProbe),
    ];
    let _ = [
        Diagnosis::NoSuchProbe { selector: name() },
        Diagnosis::SeveralProbes { selectors: vec![name()] },
        Diagnosis::ProbeFailed { cause: String::new() },
        Diagnosis::NoTargetPower { volts: 0_f32 },
        Diagnosis::NoAnswer { cause: String::new() },
        Diagnosis::NoItm { core: "" },
        Diagnosis::UnknownChip { name: name() },
        Diagnosis::ImpossibleBaud { baud: 1_u32, clock: Hz(1) },
        Diagnosis::SetupRefused { register: "" },
        Diagnosis::FlashFailed { part: name(), cause: String::new() },
        Diagnosis::VariableTooWide { name: name(), size: 8_u32 },
        Diagnosis::VariableMisaligned { name: name(), size: 4_u32 },
        Diagnosis::NoFreeComparator { name: name(), count: 4_u32 },
        Diagnosis::TraceSwitchedOff { register: "" },
        Diagnosis::TooManyExits { name: name(), needed: 5_usize, free: 4_usize },
        Diagnosis::ClockChanged { from: Hz(1), to: Hz(2) },
        Diagnosis::WrongClock { given: Hz(1), measured: Hz(2) },
        Diagnosis::Overflowing { saturated: true },
    ];
}

#[test]
fn fields_keep_their_types() {
    fields! {
        Baud { 0: u32 }
        Setup {
            source: Option<String>, simulated: bool, started_unix_ms: Option<u64>,
            chip: Option<String>, clock: Option<Hz>, baud: Option<Baud>,
            priorities: BTreeMap<Exception, Priority>, decoding: Options, names: Names,
            image: Option<ImageId>, firmware: FirmwareMatch, instruments: Instruments,
            comparators: BTreeMap<Comparator, Watchpoint>, triggers: Vec<String>, has_rtt: bool,
            has_etm: bool, function: Option<TracedFunction>, notes: Vec<String>,
        }
        Overrides {
            clock: Option<Hz>, stream: Option<StreamId>, prescaler: Option<Prescaler>,
            sync_period: Option<Cycles>, priorities: BTreeMap<Exception, Priority>,
            firmware: Option<Arc<Firmware>>, triggers: Option<Vec<String>>,
            channel: Option<String>, baud: Option<Baud>,
        }
        Instruments { watches: Vec<Watchpoint>, sample_interval: Option<Cycles> }
        Watchpoint { variable: Variable, accesses: Accesses, with_pc: bool }
        TracedFunction { name: String, start: Address, stops: Vec<Address> }

        Live {
            source: Source, overrides: Overrides, destination: Option<Destination>,
            duration: Option<Duration>, reconnectable: bool, rolling: Rolling,
            passage_bytes: Option<usize>,
        }
        ProbeOptions {
            selector: Option<String>, board: Option<SimulatedBoard>, chip: Option<String>,
            baud: Option<Baud>, reset: bool, instruments: Instruments, rtt: bool,
            function: Option<TracedFunction>,
        }
        ProbeInfo { name: String, selector: String, accessible: bool }
        Destination { path: PathBuf, replace: bool }
        Rolling { time: Option<Duration>, bytes: Option<u64> }
        RecordingInfo {
            path: PathBuf, setup: Setup, started: SystemTime, duration: Duration, size_bytes: u64,
        }

        Batch { events: Vec<Event>, counts: Counts, progress: Progress, host_time: Range<Duration> }
        Instructions { windows: Vec<etm::Window>, open: Option<etm::Window>, totals: etm::Totals }
        Progress { done_bytes: u64, total_bytes: Option<u64> }
        LinkStatus {
            state: LinkState, elapsed: Duration, bytes_per_second: f64, usage: Option<f64>,
            diagnosis: Option<Diagnosis>,
        }
        TrueRun {
            task: &'static str, exception: Option<Exception>, ready: Option<Cycles>, start: Cycles,
            end: Cycles, execution: Cycles, preemptions: u32,
        }
    }
}

#[test]
fn functions_keep_their_signatures() {
    signatures! {
        Capture::open => fn(Input, Overrides) -> Capture;
        Capture::open_in_passages => fn(Input, Overrides, usize) -> Capture;
        Capture::start => fn(Live) -> Capture;
        Capture::control => fn(&Capture) -> Control;
        Capture::next => fn(&mut Capture) -> Option<Update>;
        Control::stop => fn(&Control);
        Control::stop_at => fn(&Control, Option<Duration>);
        Control::is_stopped => fn(&Control) -> bool;
        Control::anchor => fn(&Control, Duration);
        Control::reconnect => fn(&Control);
        Control::set_rolling => fn(&Control, Rolling);
        Control::set_triggers => fn(&Control, Vec<String>);
        Control::set_firmware => fn(&Control, Option<Arc<Firmware>>);
        Control::set_instruments => fn(&Control, Instruments);
        |passage| passage.replay(|_: &[Event]| ()) => fn(&Passage) -> Result<(), Error>;
        Passage::release => fn(&Passage);
        Passage::memory_bytes => fn(&Passage) -> usize;

        Input::name => fn(&Input) -> String;
        Source::simulated => fn(SimulatedBoard) -> Source;
        Source::name => fn(&Source) -> String;
        Live::new => fn(Source) -> Live;
        Destination::new => fn(PathBuf) -> Destination;
        Overrides::apply => fn(&Overrides, &mut Setup);
        Baud::bytes_per_second => fn(Baud) -> f64;
        Watchpoint::new => fn(Variable, Accesses, bool) -> Watchpoint;
        Watchpoint::check => fn(&Watchpoint) -> Result<(), Diagnosis>;
        Watchpoint::bytes_per_access => fn(&Watchpoint) -> u32;
        || Instruments::sample_intervals().rev().collect() => fn() -> Vec<Cycles>;
        TracedFunction::new => fn(&'static str, Address, Vec<Address>) -> TracedFunction;

        |input| copy_raw(input, || Ok(io::sink())) => fn(&Input) -> anyhow::Result<u64>;
        |input, overrides| copy_raw_with(input, overrides, || Ok(io::sink()))
            => fn(&Input, &Overrides) -> anyhow::Result<u64>;
        save_as => fn(&Input, &Overrides, &Path) -> Result<(), Error>;
        recordings => fn(&Path) -> Result<Vec<RecordingInfo>, Error>;
        probes => fn() -> Vec<ProbeInfo>;
        serial_ports => fn() -> Vec<String>;
        || chip_families().collect() => fn() -> Vec<&'static str>;
        flash => fn(&ProbeOptions, Option<&str>, &Path) -> Result<String, Error>;

        SimulatedBoard::new => fn(u64) -> SimulatedBoard;
        SimulatedBoard::unpaced => fn(u64, Duration) -> SimulatedBoard;
        SimulatedBoard::names => fn(&SimulatedBoard) -> Names;
        SimulatedBoard::load_flash => fn(&SimulatedBoard, &[Segment]);
        SimulatedBoard::halts => fn(&SimulatedBoard) -> u32;
        SimulatedBoard::true_runs => fn(&SimulatedBoard) -> Vec<TrueRun>;
        SimulatedBoard::set_plugged => fn(&SimulatedBoard, bool);
    }
}
