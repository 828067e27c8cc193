//! Perfetto's protobuf format. The messages have only the fields that are used, under the numbers
//! of its published schema.

use std::collections::HashMap;
use std::io::{self, Write};

use prost::Message;
use swoscope_decoder::Cycles;

use super::{ExportedTrace, FormatWriter, Item, certainty};
use crate::analysis::{aspect_key, cause_label};
use crate::model::{Aspect, Certainty, CoreId, Metric, SignalId, Span, TaskId, TaskKind};

#[derive(Message)]
struct TraceFile {
    #[prost(message, repeated, tag = "1")]
    packet: Vec<TracePacket>,
}

#[derive(Message)]
struct TracePacket {
    #[prost(uint64, optional, tag = "8")]
    timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    trusted_packet_sequence_id: u32,
    #[prost(message, optional, tag = "11")]
    track_event: Option<TrackEvent>,
    #[prost(message, optional, tag = "60")]
    track_descriptor: Option<TrackDescriptor>,
}

#[derive(Message)]
struct TrackDescriptor {
    #[prost(uint64, tag = "1")]
    uuid: u64,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(uint64, tag = "5")]
    parent_uuid: u64,
    #[prost(message, optional, tag = "8")]
    counter: Option<()>,
}

#[derive(Message)]
struct TrackEvent {
    #[prost(message, repeated, tag = "4")]
    debug_annotations: Vec<DebugAnnotation>,
    #[prost(int32, tag = "9")]
    r#type: i32,
    #[prost(uint64, tag = "11")]
    track_uuid: u64,
    #[prost(string, tag = "23")]
    name: String,
    #[prost(double, optional, tag = "44")]
    double_counter_value: Option<f64>,
}

#[derive(Message)]
struct DebugAnnotation {
    #[prost(uint64, optional, tag = "3")]
    uint_value: Option<u64>,
    #[prost(string, tag = "10")]
    name: String,
}

const SLICE_BEGIN: i32 = 1;
const SLICE_END: i32 = 2;
const INSTANT: i32 = 3;
const COUNTER: i32 = 4;
const ROOT_UUID: u64 = 1;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Track {
    Root,
    Cpu(CoreId),
    Gaps,
    Untraced(Aspect),
    Log,
    Task(TaskId),
    Signal(SignalId),
}

#[derive(Default)]
pub(super) struct Perfetto {
    uuids: HashMap<Track, u64>,
    packets: Vec<TracePacket>,
}

impl Perfetto {
    fn uuid(&mut self, trace: ExportedTrace<'_>, track: Track) -> u64 {
        if let Some(&uuid) = self.uuids.get(&track) {
            return uuid;
        }
        let parent_uuid = if track == Track::Root { 0 } else { self.uuid(trace, Track::Root) };
        let name = match track {
            Track::Root => {
                ["Swoscope"].into_iter().chain(trace.caveats()).collect::<Vec<_>>().join(", ")
            }
            Track::Cpu(CoreId::FIRST) => "CPU".into(),
            Track::Cpu(core) => format!("CPU {}", core.0),
            Track::Gaps => "Gaps: data is missing".into(),
            Track::Untraced(aspect) => format!("Not traced: {}", aspect_key(aspect)),
            Track::Log => "Log".into(),
            Track::Task(task) => trace.timeline.tasks.full_name(task),
            Track::Signal(signal) => trace.timeline.signals[signal].name(),
        };
        let uuid = ROOT_UUID + self.uuids.len() as u64;
        let counter = matches!(track, Track::Signal(_)).then_some(());
        let track_descriptor = Some(TrackDescriptor { uuid, name, parent_uuid, counter });
        self.packets.push(TracePacket { track_descriptor, ..TracePacket::default() });
        self.uuids.insert(track, uuid);
        uuid
    }

    fn event(&mut self, trace: ExportedTrace<'_>, track: Track, at: Cycles, event: TrackEvent) {
        let track_event = Some(TrackEvent { track_uuid: self.uuid(trace, track), ..event });
        let timestamp = Some(trace.in_units(at, 1_000_000_000));
        self.packets.push(TracePacket { timestamp, track_event, ..TracePacket::default() });
    }

    fn slice(&mut self, trace: ExportedTrace<'_>, track: Track, span: Span, begin: TrackEvent) {
        self.event(trace, track, span.start, TrackEvent { r#type: SLICE_BEGIN, ..begin });
        self.event(
            trace,
            track,
            span.end,
            TrackEvent { r#type: SLICE_END, ..TrackEvent::default() },
        );
    }

    fn flush(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let mut packet = std::mem::take(&mut self.packets);
        for packet in &mut packet {
            packet.trusted_packet_sequence_id = 1;
        }
        // Files that are put end to end are one file.
        out.write_all(&TraceFile { packet }.encode_to_vec())
    }
}

impl Perfetto {
    fn add(&mut self, trace: ExportedTrace<'_>, item: &Item) {
        let tasks = &trace.timeline.tasks;
        let named = |name| TrackEvent { name, ..TrackEvent::default() };
        match item {
            Item::Busy(task, _) if tasks[*task].kind.is_region() => {}
            Item::Busy(task, span) => self.slice(
                trace,
                Track::Cpu(tasks[*task].core),
                *span,
                named(tasks[*task].name.clone()),
            ),
            Item::Run(task, _) if tasks[*task].kind == TaskKind::Thread => {}
            Item::Run(task, run) => {
                let name = match (&tasks[*task].name, run.certainty()) {
                    (name, Certainty::Measured) => name.clone(),
                    (name, _) => format!("{name} ({})", certainty(run)),
                };
                let figures = [Metric::Elapsed, Metric::Execution, Metric::Latency].map(|metric| {
                    let name = format!("{}_cycles", metric.label().to_lowercase());
                    run.value(metric, None)
                        .map(|value| DebugAnnotation { uint_value: Some(value.0), name })
                });
                let debug_annotations = figures.into_iter().flatten().collect();
                self.slice(
                    trace,
                    Track::Task(*task),
                    run.span,
                    TrackEvent { debug_annotations, ..named(name) },
                );
            }
            Item::Gap(gap) => {
                let more = if gap.cause.loses_time() { ", and an unknown time" } else { "" };
                self.slice(
                    trace,
                    Track::Gaps,
                    gap.span,
                    named(format!("{}{more}", cause_label(gap.cause))),
                );
            }
            Item::Untraced(aspect, span) => {
                self.slice(trace, Track::Untraced(*aspect), *span, named("not traced".into()))
            }
            Item::Value(signal, sample) => {
                if let value @ Some(_) = sample.number(&trace.timeline.signals[*signal].kind()) {
                    let event = TrackEvent {
                        r#type: COUNTER,
                        double_counter_value: value,
                        ..TrackEvent::default()
                    };
                    self.event(trace, Track::Signal(*signal), sample.at, event);
                }
            }
            Item::Line(line) => self.event(
                trace,
                Track::Log,
                line.at,
                TrackEvent { r#type: INSTANT, ..named(line.to_string()) },
            ),
        }
    }
}

impl FormatWriter for Perfetto {
    fn items(
        &mut self,
        trace: ExportedTrace<'_>,
        items: &[Item],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        for item in items {
            self.add(trace, item);
        }
        self.flush(out)
    }

    fn end(&mut self, trace: ExportedTrace<'_>, _: Span, out: &mut dyn Write) -> io::Result<()> {
        self.uuid(trace, Track::Root);
        self.flush(out)
    }
}
