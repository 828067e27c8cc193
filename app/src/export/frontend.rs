//! Feeds a program that was written as a frontend for RTIC Scope.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use serde_json::{Value, json};
use swoscope_decoder::firmware::{MarkAction, MarkKind};
use swoscope_decoder::{Action, Cycles, Dating, Event, EventKind};

use super::{Export, ExportedTrace, FormatWriter};
use crate::base::jobs::{Job, Runner};
use crate::ingest::mark_in;
use crate::model::{CoreId, TaskKind};

/// How long it gets to say where its socket is, and to end once that is closed.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_PATH_BYTES: u64 = 4096;
const NANOSECONDS: u64 = 1_000_000_000;

/// The frontend's process. It is waited for, so that its last words are not cut off.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let began = Instant::now();
        while matches!(self.0.try_wait(), Ok(None)) && began.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

/// The socket comes first, so that it is closed before the process is waited for.
struct Connection {
    socket: Box<dyn Write>,
    _process: Process,
    _relay: Job<io::Result<u64>>,
}

impl Write for Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.write(bytes).map_err(departure)
    }
    fn flush(&mut self) -> io::Result<()> {
        self.socket.flush().map_err(departure)
    }
}

/// A closed pipe would pass for a reader that has seen enough, while a frontend may have crashed.
fn departure(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset => {
            io::Error::other("the frontend has closed its socket")
        }
        _ => error,
    }
}

#[cfg(unix)]
fn connect(path: &str) -> io::Result<Box<dyn Write>> {
    Ok(Box::new(io::BufWriter::new(std::os::unix::net::UnixStream::connect(path)?)))
}

#[cfg(not(unix))]
fn connect(_: &str) -> io::Result<Box<dyn Write>> {
    Err(io::Error::other("frontends listen on Unix sockets, which this system lacks. Use NDJSON"))
}

/// Starts `rtic-scope-frontend-NAME` from the path, or else the program at the path `name`.
pub(crate) fn start(name: &str) -> anyhow::Result<Export<'static>> {
    let spawn = |program| Command::new(program).stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let usual = format!("rtic-scope-frontend-{name}");
    let mut child = spawn(std::path::PathBuf::from(&usual))
        .or_else(|_| spawn(std::path::Path::new(".").join(name)))
        .map_err(|_| {
            anyhow!("cannot start {usual}, or {name} as a program. Install it, or give its path")
        })?;
    let mut output = BufReader::new(child.stdout.take().context("it has no output")?);
    let (sender, first_line) = crossbeam_channel::bounded(1);
    let relay = Runner::default().start("reading the frontend", move |_| {
        let mut line = String::new();
        let _ =
            sender.send(output.by_ref().take(MAX_PATH_BYTES).read_line(&mut line).map(|_| line));
        // Standard output is for our own results.
        io::copy(&mut output, &mut io::stderr())
    });
    let path =
        first_line.recv_timeout(PATIENCE).ok().and_then(Result::ok).filter(|line| !line.is_empty());
    let socket = path
        .context("it did not print the path of its socket")
        .and_then(|path| Ok(connect(path.trim())?))
        .with_context(|| format!("cannot use the frontend {name}"));
    if socket.is_err() {
        // It may have ended already.
        let _ = child.kill();
    }
    let process = Process(child);
    let connection = Connection { socket: socket?, _process: process, _relay: relay };
    Ok(Export::with(Box::new(Frontend), Box::new(|| Ok(Box::new(connection)))))
}

struct Frontend;

/// Dispatchers and thread mode are withheld, as RTIC Scope withholds them.
fn describe(trace: ExportedTrace<'_>, event: &Event) -> Option<Value> {
    let tasks = &trace.timeline.tasks;
    let names = &trace.setup.names;
    let (name, action) = match (mark_in(names, event), event.kind) {
        (Some(mark), _) if mark.kind == MarkKind::Task => {
            let is_handler =
                |id| tasks[id].kind == TaskKind::Hardware && tasks[id].name == mark.name;
            match mark.action {
                _ if tasks.ids().any(is_handler) => return None,
                MarkAction::Begin => (mark.name, "Entered"),
                MarkAction::End => (mark.name, "Exited"),
                _ => return None,
            }
        }
        (_, EventKind::Exception { number, action }) => {
            let task = &tasks[tasks.handler(CoreId(event.core()), number)?];
            match action {
                _ if matches!(task.kind, TaskKind::Dispatcher | TaskKind::Thread) => return None,
                Action::Enter => (task.name.as_str(), "Entered"),
                Action::Exit => (task.name.as_str(), "Exited"),
                Action::Return => (task.name.as_str(), "Returned"),
            }
        }
        // Its protocol has no other word for a loss.
        (_, EventKind::Gap(_)) => return Some(json!("Overflow")),
        _ => return None,
    };
    let module = if names.rtic.is_some() && names.task(name).is_some() { "app::" } else { "" };
    Some(json!({ "Task": { "name": format!("{module}{name}"), "action": action } }))
}

impl FormatWriter for Frontend {
    fn takes_events(&self) -> bool {
        true
    }

    fn events(
        &mut self,
        trace: ExportedTrace<'_>,
        events: &[Event],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let time = |cycles: Cycles| {
            let nanos = trace.in_units(cycles, NANOSECONDS);
            json!({ "secs": nanos / NANOSECONDS, "nanos": nanos % NANOSECONDS })
        };
        for group in events.chunk_by(|a, b| (a.cycles, a.dating) == (b.cycles, b.dating)) {
            let first = group[0];
            let events: Vec<_> = group.iter().filter_map(|event| describe(trace, event)).collect();
            if events.is_empty() {
                continue;
            }
            if first.dating == Dating::Ordinal
                || (first.dating == Dating::Exact && trace.clock().is_none())
            {
                return Err(io::Error::other(
                    "a frontend needs times in seconds. Give --clock, and a trace with timestamps",
                ));
            }
            let timestamp = match first.dating {
                Dating::Exact => json!({ "Sync": time(first.cycles) }),
                _ => {
                    json!({ "UnknownDelay": { "prev": time(first.earliest()), "curr": time(first.cycles) } })
                }
            };
            writeln!(out, "{}", json!({ "timestamp": timestamp, "events": events }))?;
        }
        Ok(())
    }
}
