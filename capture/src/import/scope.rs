//! RTIC Scope's `.trace` files. They hold packets as JSON, which are turned back into bytes.

use std::cell::Cell;
use std::io::{self, BufReader, Read};
use std::rc::Rc;

use serde_json::{Deserializer, Value};
use swoscope_decoder::firmware::{Dispatcher, Mark, MarkKind, Names, ScopeMarks, Task, TaskKind};
use swoscope_decoder::{Comparator, Exception, Framing, Hz, TransportLoss};

use super::{Counted, Records, Refusal};
use crate::file::READ_BYTES;
use crate::recording::Record;
use crate::{Overrides, Setup};

const LARGEST_OBJECT_BYTES: u64 = 16 << 20;
/// It begins no packet, so it stands for what RTIC Scope could not decode.
const MALFORMED: u8 = 0xff;
const LONGEST_DELTA: u64 = (1 << 28) - 1;
/// In the order of a timestamp's TC field.
const RELATIONS: [&str; 4] = ["Sync", "UnknownDelay", "AssocEventDelay", "UnknownAssocEventDelay"];
const EXCEPTIONS: [(&str, u16); 10] = [
    ("NonMaskableInt", 2),
    ("HardFault", 3),
    ("MemoryManagement", 4),
    ("BusFault", 5),
    ("UsageFault", 6),
    ("SecureFault", 7),
    ("SVCall", 11),
    ("DebugMonitor", 12),
    ("PendSV", 14),
    ("SysTick", 15),
];

pub(super) fn starts(head: &[u8]) -> bool {
    let has = |key: &[u8]| head.windows(key.len()).any(|window| window == key);
    head.trim_ascii_start().starts_with(b"{") && (has(b"\"program_name\":") || has(b"\"maps\":"))
}

/// Fails once too much has been read since its count was cleared.
struct Bounded(Counted<BufReader<Box<dyn Read>>>);

impl Read for Bounded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.1.get() {
            ..LARGEST_OBJECT_BYTES => self.0.read(buffer),
            _ => Err(io::Error::other(
                "it has a record of over 16 MiB, which RTIC Scope never writes",
            )),
        }
    }
}

pub(super) fn read(reader: Box<dyn Read>, overrides: &Overrides) -> Result<Records, Refusal> {
    let count = Rc::<Cell<u64>>::default();
    let reader = Bounded(Counted(BufReader::new(reader), Rc::clone(&count)));
    let mut objects =
        Deserializer::from_reader(reader).into_iter::<Value>().inspect(move |_| count.set(0));
    let header = objects.next().unwrap_or(Ok(Value::Null)).map_err(|error| {
        Refusal::Problem(format!("its RTIC Scope header is damaged ({error}). Copy it again"))
    })?;
    let is_old = header["maps"].get("hardware").is_none();
    let clock =
        header["tpiu_freq"].as_u64().or(header["freq"].as_u64()).filter(|&hz| hz > 0).map(Hz);
    if header["maps"].is_null() || (clock.is_none() && !is_old) {
        return Err(Refusal::Problem(
            "it has no maps or no tpiu_freq, as RTIC Scope's files do".into(),
        ));
    }
    let mut encoder = Encoder {
        first_irq: if is_old { 0 } else { 16 },
        clock: clock.unwrap_or(Hz(0)),
        prescaler: overrides.prescaler.unwrap_or_default().divisor(),
        last: 0,
        base: None,
    };
    let mut setup = Setup { clock, names: encoder.names(&header), ..Setup::default() };
    setup.source =
        Some(format!("RTIC Scope {}", header["program_name"].as_str().unwrap_or("trace")));
    setup.decoding.framing = Some(Framing::Plain);
    setup.notes.push(
        "This is an RTIC Scope file, which does not say what clocked its timestamps. If the TPIU did, \
         as in its example, time in which the line was idle is missing."
            .into(),
    );

    let (mut waiting, mut is_over) = (vec![Ok(Record::Setup(setup.into()))], false);
    Ok(Box::new(std::iter::from_fn(move || {
        let mut bytes = Vec::new();
        while waiting.is_empty() && !is_over && bytes.len() < READ_BYTES {
            match objects.next().transpose() {
                Ok(Some(record)) => {
                    let is_in_order = encoder.record(&record, &mut bytes).is_some();
                    waiting.extend(
                        (!is_in_order).then_some(Ok(Record::Loss(TransportLoss::DamagedFile))),
                    );
                }
                Ok(None) => is_over = true,
                Err(error) if error.is_eof() || error.is_io() => {
                    (waiting, is_over) = (vec![Err(error.into())], true)
                }
                // Nothing marks where the next record starts, so the rest is lost.
                Err(_) => {
                    let cut = Err(io::ErrorKind::UnexpectedEof.into());
                    (waiting, is_over) =
                        (vec![cut, Ok(Record::Loss(TransportLoss::DamagedFile))], true)
                }
            }
        }
        if bytes.is_empty() { waiting.pop() } else { Some(Ok(Record::Bytes(bytes))) }
    })))
}

struct Encoder {
    /// What `irqn` 0 stands for. Before version 0.3, it is the vector's number.
    first_irq: u64,
    clock: Hz,
    prescaler: u64,
    /// The last record's time, in nanoseconds or before version 0.3 in ticks since `base`.
    last: u128,
    base: Option<u64>,
}

/// The name and the content of a variant of an enum, as serde writes it.
fn variant(value: &Value) -> Option<(&str, &Value)> {
    let first = || value.as_object()?.iter().next().map(|(name, content)| (name.as_str(), content));
    value.as_str().map(|name| (name, &Value::Null)).or_else(first)
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn path(parts: &Value) -> String {
    // Version 0.2.0 has the interrupt's name beside it.
    let parts = if parts[0].is_array() { &parts[0] } else { parts };
    items(parts).filter_map(Value::as_str).collect::<Vec<_>>().join("::")
}

fn named_exception(name: &str) -> Option<u64> {
    EXCEPTIONS.iter().find(|(known, _)| *known == name).map(|&(_, number)| number.into())
}

impl Encoder {
    fn vector(&self, value: &Value) -> Option<u64> {
        let number = match variant(value)? {
            ("ThreadMode", _) => 0,
            ("Exception", name) => named_exception(name.as_str()?)?,
            ("Interrupt", fields) => fields["irqn"].as_u64()?.checked_add(self.first_irq)?,
            _ => return None,
        };
        (number < Exception::COUNT as u64).then_some(number)
    }

    fn names(&self, header: &Value) -> Names {
        let (maps, mut names) = (&header["maps"], Names::default());
        let entries = |key| maps[key].as_object().into_iter().flatten();
        let exception = |number: u64| Some(Exception(number.try_into().ok()?));
        let hardware = items(&maps["hardware"]).map(|pair| (self.vector(&pair[0]), &pair[1]));
        let old = entries("exceptions").chain(entries("interrupts"));
        let old = old.map(|(key, name)| (named_exception(key).or(key.parse().ok()), name));
        for (number, name) in hardware.chain(old) {
            let mut task = Task::default();
            (task.name, task.exception) = (path(name), number.and_then(exception));
            task.interrupt = name[1].as_str().filter(|_| name[0].is_array()).map(Into::into);
            names.tasks.push(task);
        }
        let software = items(&maps["software"]["map"]).map(|pair| (pair[0].as_u64(), &pair[1]));
        for (id, name) in
            software.chain(entries("sw_assocs").map(|(id, name)| (id.parse().ok(), name)))
        {
            let mut task = Task::default();
            (task.name, task.kind) = (path(name), TaskKind::Software);
            let id = id.and_then(|id| u8::try_from(id).ok());
            names.marks.extend(id.map(|id| (id, Mark::new(MarkKind::Task, &task.name))));
            names.tasks.push(task);
        }
        let dispatchers = items(&maps["software"]["task_dispatchers"]);
        for number in dispatchers.filter_map(|vector| exception(self.vector(vector)?)) {
            let mut dispatcher = Dispatcher::default();
            (dispatcher.interrupt, dispatcher.exception) = (number.to_string(), Some(number));
            names.dispatchers.push(dispatcher);
        }
        let comparator = |action: &str, old_key: &str, usual: Comparator| {
            let pair = items(&maps["software"]["comparators"]).find(|pair| pair[1] == action);
            let number = pair.map_or(&header["manip"][old_key], |pair| &pair[0]).as_u64();
            number.and_then(|number| number.try_into().ok()).map_or(usual, Comparator)
        };
        let usual = ScopeMarks::default();
        names.scope = (!names.marks.is_empty()).then(|| ScopeMarks {
            enter: comparator("Entered", "dwt_enter_id", usual.enter),
            exit: comparator("Exited", "dwt_exit_id", usual.exit),
        });
        names
    }

    /// `None` if the record's time is missing, or does not follow from the last one's.
    fn record(&mut self, record: &Value, bytes: &mut Vec<u8>) -> Option<()> {
        // Where among the packets the malformed ones came is not kept.
        let malformed = items(&record["malformed_packets"]).next().map(|_| MALFORMED);
        bytes.extend(malformed);
        for packet in items(&record["packets"]) {
            bytes.extend(self.packet(packet).unwrap_or(vec![MALFORMED]));
        }
        bytes.extend(malformed.filter(|_| items(&record["packets"]).next().is_some()));
        let (relation, mut delta) = self.timestamp(&record["timestamp"])?;
        bytes.push(0xc0 | (RELATIONS.iter().position(|&known| known == relation)? as u8) << 4);
        while delta > 0x7f {
            bytes.push(delta as u8 | 0x80);
            delta >>= 7;
        }
        bytes.push(delta as u8);
        Some(())
    }

    /// How it relates to its packets, and the delta that the chip sent.
    fn timestamp<'a>(&mut self, stamp: &'a Value) -> Option<(&'a str, u64)> {
        let relation = stamp["data_relation"].as_str();
        let (relation, ticks) = if let Some(now) = stamp["delta"].as_u64() {
            if std::mem::replace(&mut self.base, stamp["base"].as_u64()) != self.base {
                self.last = 0;
            }
            let last = std::mem::replace(&mut self.last, now.into());
            (relation.unwrap_or(RELATIONS[0]), self.last.checked_sub(last)?)
        } else {
            let (relation, time) =
                relation.map(|relation| (relation, &stamp["offset"])).or(variant(stamp))?;
            let time = time.get("curr").unwrap_or(time);
            let now = u128::from(time["secs"].as_u64()?) * 1_000_000_000
                + u128::from(time["nanos"].as_u64()?);
            // Each delta was rounded up by itself, so each is rounded back by itself.
            let nanos = now.checked_sub(std::mem::replace(&mut self.last, now))?;
            let ticks = nanos.checked_mul(self.clock.0.into())? / 1_000_000_000;
            (relation, ticks / u128::from(self.prescaler))
        };
        Some((relation, ticks.try_into().ok().filter(|&ticks| ticks <= LONGEST_DELTA)?))
    }

    fn packet(&self, packet: &Value) -> Option<Vec<u8>> {
        let (kind, fields) = variant(packet)?;
        let number =
            |key: &str, limit: u64| fields[key].as_u64().filter(|&n| n < limit).map(|n| n as u8);
        let payload = |key: &str| -> Option<Vec<u8>> {
            items(&fields[key]).map(|byte| byte.as_u64()?.try_into().ok()).collect()
        };
        let word =
            |key: &str| Some(u32::try_from(fields[key].as_u64()?).ok()?.to_le_bytes().to_vec());
        let comparator = number("comparator", 4).map(|comparator| comparator << 1);
        let (id, is_hardware, payload) = match kind {
            "Sync" => return Some(vec![0, 0, 0, 0, 0, 0x80]),
            "Overflow" => return Some(vec![0x70]),
            "Extension" => return Some(vec![number("page", 8)? << 4 | 0x08]),
            "Instrumentation" => (number("port", 32)?, false, payload("payload")?),
            "EventCounterWrap" => {
                let counters = ["cyc", "fold", "lsu", "sleep", "exc", "cpi"];
                let bits =
                    counters.iter().fold(0, |bits, &key| bits << 1 | u8::from(fields[key] == true));
                (0, true, vec![bits])
            }
            "ExceptionTrace" => {
                let action = ["Entered", "Exited", "Returned"]
                    .iter()
                    .position(|&known| fields["action"] == known)?;
                let bits = self.vector(&fields["exception"])? as u16 | (action as u16 + 1) << 12;
                (1, true, bits.to_le_bytes().to_vec())
            }
            "PCSample" => (2, true, word("pc").unwrap_or(vec![0])),
            "DataTracePC" => (8 | comparator?, true, word("pc")?),
            "DataTraceAddress" => (9 | comparator?, true, payload("data")?),
            "DataTraceValue" => (
                16 | comparator? | u8::from(fields["access_type"] == "Write"),
                true,
                payload("value")?,
            ),
            _ => return None,
        };
        let size = [1, 2, 4].iter().position(|&len| len == payload.len())? as u8 + 1;
        Some([vec![id << 3 | u8::from(is_hardware) << 2 | size], payload].concat())
    }
}
