//! The stages, wired together.

use serde::{Deserialize, Serialize};

use crate::clock::Clock;
use crate::deframer::{Deframer, Output};
use crate::framer::Framer;
use crate::{Cycles, Event, GapCause, StreamId, TransportLoss, detect, etm, rtt};

/// The framing is judged at these lengths, so that chunking cannot change the verdict. The
/// first ones only settle streams that are plainly unframed, for the sake of slow live sources.
const CHECKPOINTS: [usize; 4] = [128, 512, 2048, 16384];

/// What is decoded of frames that have no ITM in them. No source has this ID.
const NO_STREAM: StreamId = StreamId(0x80);

/// How a stream was made. The default works out what it can from the bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// Whether the formatter was on, if that is known.
    pub framing: Option<Framing>,
    /// The formatter stream to read. By default, the lowest that holds ITM.
    pub stream: Option<StreamId>,
    /// The timestamp prescaler.
    pub prescaler: Prescaler,
    /// The cycles between periodic sync packets. When it is given, timestamps are audited
    /// against it, and events are held back until the next sync has vouched for them.
    pub sync_period: Option<Cycles>,
    /// The formatter stream that holds ETM. By default it is found by its syncs.
    pub etm_stream: Option<StreamId>,
    /// Whether the bytes are known to be [`rtt`] records. By default those are recognised too.
    pub is_rtt: bool,
}

impl Options {
    /// The protocol that the bytes are stated to be in. Where that is [`Protocol::Itm`], the
    /// decoder still recognises the others.
    pub fn protocol(&self) -> Protocol {
        if self.is_rtt { Protocol::Rtt } else { Protocol::Itm }
    }
}

/// The language of a stream's bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// ITM/DWT packets, bare or in formatter frames.
    #[default]
    Itm,
    /// The records of [`rtt`].
    Rtt,
}

/// How packets are wrapped on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Framing {
    /// Bare ITM/DWT packets.
    Plain,
    /// The TPIU formatter's 16-byte frames.
    Formatted,
}

/// The number of core cycles in one tick of the timestamp counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Prescaler {
    /// Cycle-exact.
    #[default]
    By1,
    /// 4 cycles.
    By4,
    /// 16 cycles.
    By16,
    /// 64 cycles.
    By64,
}

impl Prescaler {
    /// The prescaler that divides by `divisor`, if the hardware has one.
    pub fn from_divisor(divisor: u64) -> Option<Self> {
        [Self::By1, Self::By4, Self::By16, Self::By64].into_iter().find(|p| p.divisor() == divisor)
    }

    /// Cycles per tick.
    pub const fn divisor(self) -> u64 {
        1 << (2 * self as u64)
    }
}

/// The sources found at the start of a formatted stream.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Streams {
    /// The one being decoded, or `None` when there is no ITM to decode.
    pub chosen: Option<StreamId>,
    /// Those that hold ITM, lowest first.
    pub itm: Vec<StreamId>,
    /// Those that hold something else, such as ETM.
    pub other: Vec<StreamId>,
}

/// Running totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Bytes fed.
    pub bytes: u64,
    /// Of those, the ones in the ITM stream: all of them, unless it is framed.
    pub itm_bytes: u64,
    /// Well-formed packets.
    pub packets: u64,
    /// Packets that the architecture frames but gives no meaning.
    pub reserved_packets: u64,
    /// Bytes that were part of no packet, those before the first packet included.
    pub malformed_bytes: u64,
    /// Sync packets.
    pub syncs: u64,
    /// Overflow packets.
    pub overflows: u64,
    /// Times that the packet boundary was lost to malformed bytes.
    pub resyncs: u64,
    /// RTT records that firmware had no room for.
    pub dropped_records: u64,
    /// RTT marks of spans and locks that were left out, because their handler is not traced.
    pub stray_marks: u64,
}

impl Counts {
    /// What was added after `earlier`.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(earlier.bytes),
            itm_bytes: self.itm_bytes.saturating_sub(earlier.itm_bytes),
            packets: self.packets.saturating_sub(earlier.packets),
            reserved_packets: self.reserved_packets.saturating_sub(earlier.reserved_packets),
            malformed_bytes: self.malformed_bytes.saturating_sub(earlier.malformed_bytes),
            syncs: self.syncs.saturating_sub(earlier.syncs),
            overflows: self.overflows.saturating_sub(earlier.overflows),
            resyncs: self.resyncs.saturating_sub(earlier.resyncs),
            dropped_records: self.dropped_records.saturating_sub(earlier.dropped_records),
            stray_marks: self.stray_marks.saturating_sub(earlier.stray_marks),
        }
    }

    /// Whether so much is malformed that what did decode is probably chance, as happens when the
    /// baud rate is wrong.
    pub fn is_noise(&self) -> bool {
        let Self { malformed_bytes: malformed, itm_bytes: bytes, .. } = *self;
        2 * malformed > bytes
            || (malformed >= 64 && 5 * malformed > bytes)
            || (self.resyncs >= 8 && 50 * self.resyncs > self.packets)
    }
}

#[derive(Clone, Debug)]
enum Route {
    /// The first bytes, and the losses reported between them.
    Detecting {
        bytes: Vec<u8>,
        losses: Vec<(usize, TransportLoss)>,
    },
    Plain,
    Formatted(Box<Deframer>),
    Rtt(rtt::Reader),
}

/// A streaming decoder. The events do not depend on how the bytes are chunked.
#[derive(Clone, Debug)]
pub struct Decoder {
    options: Options,
    route: Route,
    streams: Option<Streams>,
    bytes: u64,
    itm: Itm,
}

/// The stages after the formatter.
#[derive(Clone, Debug)]
struct Itm {
    framer: Framer,
    clock: Clock,
    bytes: u64,
}

impl Itm {
    fn take(&mut self, output: Output<'_>) {
        match output {
            Output::Bytes(bytes) => {
                self.bytes += bytes.len() as u64;
                self.framer.feed(bytes, &mut self.clock);
            }
            Output::Slip(bytes) => {
                self.framer.cut(&mut self.clock);
                self.framer.malformed_bytes += bytes as u64;
                self.clock.resyncs += 1;
                self.clock.lose_bytes(GapCause::Malformed);
            }
        }
    }
}

impl Decoder {
    /// A decoder at the start of a stream, which may be anywhere in a packet or a frame.
    pub fn new(options: Options) -> Self {
        let route = match (options.framing, options.stream.zip(options.etm_stream)) {
            _ if options.is_rtt => Route::Rtt(rtt::Reader::default()),
            (Some(Framing::Plain), _) => Route::Plain,
            (Some(Framing::Formatted), Some((itm, etm))) => {
                Route::Formatted(Deframer::with_etm(itm, etm).into())
            }
            _ => Route::Detecting { bytes: Vec::new(), losses: Vec::new() },
        };
        let itm = Itm { framer: Framer::default(), clock: Clock::new(&options), bytes: 0 };
        Self { options, route, streams: None, bytes: 0, itm }
    }

    /// Takes the next bytes, and returns the events that are now certain.
    pub fn feed(&mut self, bytes: &[u8]) -> &[Event] {
        self.discard_released();
        self.bytes += bytes.len() as u64;
        self.route_bytes(bytes);
        self.release()
    }

    /// Reports that bytes are missing here, and returns the events that are now certain.
    pub fn lose(&mut self, loss: TransportLoss) -> &[Event] {
        self.discard_released();
        self.route_loss(loss);
        self.release()
    }

    /// Takes bytes that have a loss somewhere among them. Their events all lie in one gap.
    pub fn feed_doubtful(&mut self, bytes: &[u8], loss: TransportLoss) -> &[Event] {
        self.discard_released();
        self.bytes += bytes.len() as u64;
        self.route_loss(loss);
        if let Route::Detecting { .. } = self.route {
            // Nothing is being dated yet, so the two ends are all that can be marked.
            self.route_bytes(bytes);
            self.route_loss(loss);
        } else if !matches!(self.route, Route::Rtt(_)) {
            let was_muted =
                self.etm_mut().is_some_and(|etm| std::mem::replace(&mut etm.is_muted, true));
            self.itm.clock.set_doubting(true);
            self.route_bytes(bytes);
            self.cut();
            self.etm_mut().into_iter().for_each(|etm| etm.is_muted = was_muted);
            self.itm.clock.set_doubting(false);
        }
        self.release()
    }

    /// Ends the stream, and returns the remaining events.
    pub fn finish(&mut self) -> &[Event] {
        self.discard_released();
        self.detect(None);
        self.cut();
        self.etm_mut().into_iter().for_each(|etm| etm.close(false));
        let Route::Rtt(reader) = &mut self.route else { return self.itm.clock.finish() };
        reader.finish();
        &reader.events
    }

    /// The ETM windows that the last call completed.
    pub fn windows(&self) -> &[etm::Window] {
        self.etm().map_or(&[], |etm| &etm.done)
    }

    /// The ETM window that has begun. Only the next one, or the stream's end, shows it to be whole.
    pub fn open_window(&self) -> Option<&etm::Window> {
        self.etm()?.open.as_ref()
    }

    /// The ETM stream's totals so far.
    pub fn etm_totals(&self) -> etm::Totals {
        self.etm().map(|etm| etm.totals).unwrap_or_default()
    }

    /// Gives no more ETM windows, and forgets the open one. The events stay the same.
    pub fn skip_windows(&mut self) {
        self.etm_mut().into_iter().for_each(|etm| (etm.is_muted, etm.open) = (true, None));
    }

    /// What a stream of RTT records is timed by, once it has said.
    pub fn rtt_timer(&self) -> Option<rtt::Timer> {
        if let Route::Rtt(reader) = &self.route { reader.timer } else { None }
    }

    /// How many events wait for a timestamp or a sync. A clone of the decoder holds them too.
    pub fn held_events(&self) -> usize {
        self.itm.clock.held()
    }

    /// The totals so far.
    pub fn counts(&self) -> Counts {
        if let Route::Rtt(rtt::Reader { totals, .. }) = &self.route {
            return Counts {
                bytes: self.bytes,
                itm_bytes: self.bytes,
                packets: totals.records,
                malformed_bytes: totals.malformed_bytes,
                overflows: totals.overflows,
                resyncs: totals.resyncs,
                dropped_records: totals.dropped,
                stray_marks: totals.strays,
                ..Counts::default()
            };
        }
        let Itm { framer, clock, bytes } = &self.itm;
        Counts {
            bytes: self.bytes,
            itm_bytes: *bytes,
            packets: framer.packets,
            reserved_packets: clock.reserved,
            malformed_bytes: framer.malformed_bytes,
            syncs: clock.syncs,
            overflows: clock.overflows,
            resyncs: clock.resyncs,
            ..Counts::default()
        }
    }

    /// The framing, once enough bytes have been seen to tell.
    pub fn framing(&self) -> Option<Framing> {
        match self.route {
            Route::Detecting { .. } => None,
            Route::Plain | Route::Rtt(_) => Some(Framing::Plain),
            Route::Formatted(_) => Some(Framing::Formatted),
        }
    }

    /// The sources of a formatted stream.
    pub fn streams(&self) -> Option<&Streams> {
        self.streams.as_ref()
    }

    fn etm(&self) -> Option<&etm::Reader> {
        if let Route::Formatted(deframer) = &self.route { Some(&deframer.etm) } else { None }
    }

    fn etm_mut(&mut self) -> Option<&mut etm::Reader> {
        if let Route::Formatted(deframer) = &mut self.route {
            Some(&mut deframer.etm)
        } else {
            None
        }
    }

    fn discard_released(&mut self) {
        self.itm.clock.discard_released();
        match &mut self.route {
            Route::Formatted(deframer) => deframer.etm.done.clear(),
            Route::Rtt(reader) => reader.events.clear(),
            Route::Detecting { .. } | Route::Plain => {}
        }
    }

    fn release(&mut self) -> &[Event] {
        if let Route::Rtt(reader) = &self.route { &reader.events } else { self.itm.clock.release() }
    }

    fn route_bytes(&mut self, input: &[u8]) {
        match &mut self.route {
            Route::Plain => self.itm.take(Output::Bytes(input)),
            Route::Formatted(deframer) => deframer.feed(input, |output| self.itm.take(output)),
            Route::Rtt(reader) => reader.feed(input),
            Route::Detecting { bytes, .. } => {
                let passed = bytes.len() + 1..=bytes.len() + input.len();
                bytes.extend_from_slice(input);
                for checkpoint in CHECKPOINTS.into_iter().filter(|len| passed.contains(len)) {
                    self.detect(Some(checkpoint));
                }
            }
        }
    }

    fn route_loss(&mut self, loss: TransportLoss) {
        match &mut self.route {
            Route::Detecting { bytes, losses } => losses.push((bytes.len(), loss)),
            Route::Rtt(reader) => reader.lose(loss),
            Route::Plain | Route::Formatted(_) => {
                self.cut();
                self.etm_mut().into_iter().for_each(etm::Reader::lose);
                self.itm.clock.lose_bytes(GapCause::Transport(loss));
            }
        }
    }

    fn cut(&mut self) {
        if let Route::Formatted(deframer) = &mut self.route {
            deframer.cut(|output| self.itm.take(output));
        }
        self.itm.framer.cut(&mut self.itm.clock);
    }

    /// Judges the framing from the first `checkpoint` bytes, or from all at the stream's end.
    fn detect(&mut self, checkpoint: Option<usize>) {
        let Route::Detecting { bytes, losses } = &mut self.route else { return };
        let sample = &bytes[..checkpoint.unwrap_or(bytes.len())];
        let must_decide = checkpoint.is_none() || checkpoint == CHECKPOINTS.last().copied();
        let forced = self.options.framing == Some(Framing::Formatted);
        let is_rtt = !forced && rtt::is_in(sample);
        let layout = detect::best_layout(sample)
            .filter(|_| !is_rtt)
            .filter(|l| forced || l.cost < detect::faults(&sample[l.covers.clone()]));
        let plainly_unframed =
            layout.is_none() && !forced && detect::faults(sample) * 64 <= sample.len();
        if !must_decide && !plainly_unframed && !is_rtt {
            return;
        }

        let (bytes, losses) = (std::mem::take(bytes), std::mem::take(losses));
        let mut from = layout.as_ref().map_or(0, |layout| layout.offset);
        self.streams = layout.map(|layout| layout.streams).or(forced.then(Streams::default));
        self.route = match &mut self.streams {
            None if is_rtt => Route::Rtt(rtt::Reader::default()),
            None => Route::Plain,
            Some(streams) => {
                let asked = self.options.stream;
                streams.chosen = asked.or(streams.itm.first().copied());
                Route::Formatted(Deframer::new(streams.chosen.unwrap_or(NO_STREAM), streams).into())
            }
        };
        for (at, loss) in losses {
            self.route_bytes(&bytes[from.min(at)..at]);
            self.route_loss(loss);
            from = from.max(at);
        }
        self.route_bytes(&bytes[from..]);
    }
}
