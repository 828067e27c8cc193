//! `swoscope-decoder`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use swoscope_decoder::etm::{self, Contradiction, Packet, Walk, Window};
use swoscope_decoder::firmware::{
    self, CodeMap, Dispatcher, Elf, Firmware, Flow, Function, ImageId, Instruction, Location, Mark,
    MarkAction, MarkKind, Monotonic, Names, Place, Priority, Program, Resource, RticApp,
    RticVersion, ScopeMarks, Segment, Svd, Task, TaskKind, ValueKind, Variable,
};
use swoscope_decoder::{
    Access, Action, Address, Comparator, Counters, Counts, Cycles, Dating, Decoder, Event,
    EventKind, Exception, Framing, Gap, GapCause, Hz, Options, Port, Prescaler, StreamId, Streams,
    TransportLoss, Watch, Width, rtt,
};

#[test]
fn exhaustive_types_have_gained_nothing() {
    let (Dating::Exact | Dating::Late | Dating::Unsure | Dating::Ordinal) = Dating::Exact;
    let (Action::Enter | Action::Exit | Action::Return) = Action::Enter;
    let (Access::Read | Access::Write) = Access::Read;
    let (Width::Byte | Width::Half | Width::Word) = Width::Byte;
    let (Framing::Plain | Framing::Formatted) = Framing::Plain;
    let (Prescaler::By1 | Prescaler::By4 | Prescaler::By16 | Prescaler::By64) = Prescaler::By1;
    assert_eq!([Width::Byte as u8, Width::Half as u8, Width::Word as u8], [1, 2, 4]);

    let location = Location { file: String::from("main.rs"), line: 1_u32 };
    let _ = Place { function: String::from("main"), location: Some(location) };
    let _ = Segment { address: Address(0), bytes: Vec::<u8>::new() };
    let _ = ScopeMarks { enter: Comparator(1), exit: Comparator(2) };
}

#[test]
fn events_are_copy_and_a_decoder_can_be_cloned_and_shared() {
    fn is_plain_data<T: Copy + Eq + Send + Sync + 'static>() {}
    fn is_shareable<T: Clone + Send + Sync + 'static>() {}
    is_plain_data::<(Event, EventKind, Watch, Gap, Counts, Packet)>();
    is_shareable::<(Decoder, Options, Names, Firmware, Program, Window)>();
}

#[test]
fn variants_hold_what_they_held() {
    let _ = [
        EventKind::Exception { number: Exception(15), action: Action::Enter },
        EventKind::Stimulus { port: Port(0), width: Width::Byte, value: 0_u32 },
        EventKind::Text { channel: 0_u8, bytes: [0_u8; 4] },
        EventKind::Tick,
    ];
    let _ = [
        Packet::Atoms { count: 1_u8, skipped: 0_u16 },
        Packet::Exception { number: Exception(15), handler: Address(0), cancels: false },
    ];
    let _ = Contradiction::WrongTarget { expected: Address(0), found: Address(2) };
    signatures! {
        EventKind::Watch => fn(Watch) -> EventKind;
        EventKind::PcSample => fn(Option<Address>) -> EventKind;
        EventKind::Counter => fn(Counters) -> EventKind;
        EventKind::PmuOverflow => fn(u8) -> EventKind;
        EventKind::Gap => fn(Gap) -> EventKind;
        GapCause::Transport => fn(TransportLoss) -> GapCause;
        Packet::Sync => fn(Address) -> Packet;
        Packet::Branch => fn(Address) -> Packet;
        Contradiction::NoInstruction => fn(Address) -> Contradiction;
        Contradiction::NotConditional => fn(Address) -> Contradiction;
        Contradiction::NoTarget => fn(Address) -> Contradiction;
        Flow::Jump => fn(Address) -> Flow;
        Flow::Call => fn(Address) -> Flow;
        ValueKind::Enum => fn(BTreeMap<u32, String>) -> ValueKind;
        firmware::Error::NotElf => fn(String) -> firmware::Error;
        firmware::Error::NotSvd => fn(String) -> firmware::Error;
    }
}

#[test]
fn fields_keep_their_types() {
    fields! {
        Cycles { 0: u64 }
        Hz { 0: u64 }
        Exception { 0: u16 }
        Port { 0: u8 }
        Comparator { 0: u8 }
        StreamId { 0: u8 }
        Address { 0: u32 }
        Counters { 0: u8 }
        Priority { 0: u16 }
        ImageId { 0: u32 }

        Event { cycles: Cycles, dating: Dating, kind: EventKind }
        Watch { comparator: Comparator }
        Gap { cause: GapCause }
        Options {
            framing: Option<Framing>, stream: Option<StreamId>, prescaler: Prescaler,
            sync_period: Option<Cycles>, etm_stream: Option<StreamId>, is_rtt: bool,
        }
        Streams { chosen: Option<StreamId>, itm: Vec<StreamId>, other: Vec<StreamId> }
        Counts {
            bytes: u64, itm_bytes: u64, packets: u64, reserved_packets: u64, malformed_bytes: u64,
            syncs: u64, overflows: u64, resyncs: u64, dropped_records: u64, stray_marks: u64,
        }
        rtt::Timer { bits: u8, rate: Option<Hz> }

        Window { opening: etm::Opening, is_cut: bool, packets: Vec<Packet> }
        etm::Totals { version: Option<etm::Version>, bytes: u64, overflows: u64, losses: u64 }
        Walk { steps: Vec<etm::Step>, frames: Vec<etm::Frame> }
        etm::Step { instruction: usize, is_skipped: bool, frame: usize }
        etm::Frame {
            function: Option<usize>, exception: Option<Exception>, depth: usize,
            steps: Range<usize>, is_entered: bool, is_left: bool,
        }

        Firmware {
            elf: Option<Elf>, app: Option<RticApp>, svd: Option<Svd>, scope: Option<ScopeMarks>,
        }
        Names {
            rtic: Option<RticVersion>, tasks: Vec<Task>, dispatchers: Vec<Dispatcher>,
            monotonics: Vec<Monotonic>, resources: Vec<Resource>,
            interrupts: BTreeMap<Exception, String>, marks: BTreeMap<u8, Mark>,
            scope: Option<ScopeMarks>, code: Vec<Range<Address>>, places: Arc<CodeMap>,
            variables: Arc<[Variable]>, notes: Vec<String>,
        }
        Task {
            name: String, kind: TaskKind, priority: Option<Priority>, interrupt: Option<String>,
            exception: Option<Exception>, location: Option<Location>, shared: Vec<String>,
            condition: Option<String>,
        }
        Dispatcher { interrupt: String, exception: Option<Exception>, priority: Option<Priority> }
        Monotonic {
            name: String, interrupt: Option<String>, exception: Option<Exception>,
            priority: Option<Priority>,
        }
        Resource { name: String, ceiling: Option<Priority>, used_by_idle: bool }
        Mark { kind: MarkKind, name: String }
        Variable { name: String, address: Address, size: u32, kind: ValueKind }
        Function { name: String, code: Range<Address>, location: Option<Location> }
        Instruction {
            address: Address, flow: Flow, is_conditional: bool, function: Option<usize>,
            text: String,
        }
    }
}

#[test]
fn functions_keep_their_signatures() {
    signatures! {
        Decoder::new => fn(Options) -> Decoder;
        Decoder::feed => for<'a> fn(&'a mut Decoder, &[u8]) -> &'a [Event];
        Decoder::feed_doubtful => for<'a> fn(&'a mut Decoder, &[u8], TransportLoss) -> &'a [Event];
        Decoder::lose => fn(&mut Decoder, TransportLoss) -> &[Event];
        Decoder::finish => fn(&mut Decoder) -> &[Event];
        Decoder::windows => fn(&Decoder) -> &[Window];
        Decoder::open_window => fn(&Decoder) -> Option<&Window>;
        Decoder::etm_totals => fn(&Decoder) -> etm::Totals;
        Decoder::skip_windows => fn(&mut Decoder);
        Decoder::rtt_timer => fn(&Decoder) -> Option<rtt::Timer>;
        Decoder::held_events => fn(&Decoder) -> usize;
        Decoder::counts => fn(&Decoder) -> Counts;
        Decoder::framing => fn(&Decoder) -> Option<Framing>;
        Decoder::streams => fn(&Decoder) -> Option<&Streams>;
        Prescaler::from_divisor => fn(u64) -> Option<Prescaler>;
        Prescaler::divisor => fn(Prescaler) -> u64;
        Counts::since => fn(&Counts, &Counts) -> Counts;
        Counts::is_noise => fn(&Counts) -> bool;

        Event::new => fn(Cycles, EventKind) -> Event;
        Event::dated => fn(Event, Dating, Cycles) -> Event;
        Event::earliest => fn(&Event) -> Cycles;
        Watch::new => fn(Comparator) -> Watch;
        Watch::access => fn(&Watch) -> Option<Access>;
        Watch::value => fn(&Watch) -> Option<(Width, u32)>;
        Watch::pc => fn(&Watch) -> Option<Address>;
        Watch::pc_bits => fn(&Watch) -> Option<(Width, u32)>;
        Watch::address_bits => fn(&Watch) -> Option<(Width, u32)>;
        Gap::new => fn(GapCause, Cycles) -> Gap;
        Gap::end => fn(&Gap) -> Cycles;
        GapCause::loses_time => fn(GapCause) -> bool;
        |counters| counters.names().collect() => fn(Counters) -> Vec<&'static str>;
        Exception::from_irq => fn(u16) -> Exception;
        Exception::irq => fn(Exception) -> Option<u16>;
        Exception::core_name => fn(Exception) -> Option<&'static str>;
        Exception::is_fault => fn(Exception) -> bool;
        Width::bytes => fn(Width) -> usize;

        rtt::Timer::from_sync => fn(&[u8]) -> Option<rtt::Timer>;
        rtt::Timer::sync => fn(rtt::Timer) -> [u8; 8];
        |channel, text| rtt::text_records(channel, text).collect() => fn(u8, &[u8]) -> Vec<u8>;
        Window::is_whole => fn(&Window) -> bool;
        Walk::of => fn(&Window, &Program) -> Result<Walk, Contradiction>;

        Elf::parse => fn(&[u8]) -> Result<Elf, firmware::Error>;
        Elf::image => fn(&Elf) -> &[Segment];
        Elf::image_id => fn(&Elf) -> Option<ImageId>;
        Elf::rtt_block => fn(&Elf) -> Option<Address>;
        Elf::places => fn(&Elf) -> &CodeMap;
        Elf::source_files => fn(&Elf) -> &[String];
        RticApp::parse => fn(&str, &str, Option<RticVersion>) -> RticApp;
        RticApp::is_found => fn(&RticApp) -> bool;
        Svd::parse => fn(&str) -> Result<Svd, firmware::Error>;
        Firmware::names => fn(&Firmware, &Names) -> Names;
        Names::mark_in => fn(&Names, &Event) -> Option<(u8, MarkAction)>;
        Names::thin => fn(&mut Names);
        Names::task => for<'a> fn(&'a Names, &str) -> Option<&'a Task>;
        Names::is_foreign_code => fn(&Names, Address) -> bool;
        Mark::new => fn(MarkKind, &'static str) -> Mark;
        Variable::new => fn(&'static str, Address, u32, ValueKind) -> Variable;
        ValueKind::number => fn(&ValueKind, Width, u32) -> f64;
        ValueKind::text => fn(&ValueKind, Width, u32) -> String;
        CodeMap::new => fn(Vec<(Address, Option<Place>)>) -> CodeMap;
        CodeMap::place => fn(&CodeMap, Address) -> Option<Place>;
        Program::of => fn(&Elf) -> Program;
        Program::instructions => fn(&Program) -> &[Instruction];
        Program::functions => fn(&Program) -> &[Function];
        Program::index_of => fn(&Program, Address) -> Option<usize>;
        Program::exits => fn(&Program, &Function) -> Vec<Address>;
        Instruction::end => fn(&Instruction) -> Address;
    }
}

#[test]
fn rtt_marks_come_out_as_exceptions_and_stimulus_ports() {
    let sync = *b"\xffSw\x20\0\0\0\0";
    let task_7_begins_in_irq_35 = [0xfb, 7, 51, 0, 100, 0, 0, 0];
    let it_ends = [0xfc, 7, 51, 0, 150, 0, 0, 0];
    let mut options = Options::default();
    options.is_rtt = true;
    let mut decoder = Decoder::new(options);
    let mut events = decoder.feed(&[sync, task_7_begins_in_irq_35, it_ends].concat()).to_vec();
    events.extend(decoder.finish());

    let time_of = |kind| events.iter().find(|event| event.kind == kind).unwrap().cycles;
    let handler = |action| EventKind::Exception { number: Exception(51), action };
    let mark = |port| EventKind::Stimulus { port: Port(port), width: Width::Byte, value: 7 };
    assert_eq!(time_of(mark(31)) - time_of(mark(30)), Cycles(50));
    assert_eq!(time_of(handler(Action::Exit)) - time_of(handler(Action::Enter)), Cycles(50));
}
