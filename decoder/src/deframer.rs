//! Pulls one ITM stream and any ETM out of formatter frames, and finds the frames again when bytes go missing.

use crate::formatter::{self, FRAME, Front};
use crate::packet::{Fault, parse};
use crate::{StreamId, Streams};
use crate::{detect, etm};

/// Bytes that a search for the frame boundary looks at.
const SEARCH_BYTES: usize = 512;
/// Frames between two searches, so that noise does not make decoding crawl.
const SEARCH_PAUSE_FRAMES: u32 = 8;

pub(crate) enum Output<'a> {
    Bytes(&'a [u8]),
    /// The frame boundary moved, which cost this many bytes.
    Slip(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Deframer {
    wanted: StreamId,
    known: Vec<StreamId>,
    /// The known sources that are not ITM, and so cannot be checked.
    opaque: Vec<StreamId>,
    current: Option<StreamId>,
    buffer: Vec<u8>,
    /// The start of a packet that the next frame continues; only used to notice trouble.
    open_packet: Vec<u8>,
    /// Whether the boundary is unknown because of a reported loss.
    adrift: bool,
    pause: u32,
    delivered: bool,
    pub(crate) etm: etm::Reader,
}

impl Deframer {
    pub(crate) fn new(wanted: StreamId, streams: &Streams) -> Self {
        Self {
            wanted,
            known: streams.itm.iter().chain(&streams.other).copied().chain([wanted]).collect(),
            opaque: streams.other.iter().copied().filter(|&id| id != wanted).collect(),
            current: None,
            buffer: Vec::new(),
            open_packet: Vec::new(),
            adrift: false,
            pause: 0,
            delivered: false,
            etm: etm::Reader::default(),
        }
    }

    /// For a stream whose sources are known, and which may start anywhere in a frame.
    pub(crate) fn with_etm(wanted: StreamId, etm: StreamId) -> Self {
        let streams = Streams { other: vec![etm], ..Streams::default() };
        let mut deframer = Self { adrift: true, ..Self::new(wanted, &streams) };
        deframer.etm.stream = Some(etm);
        deframer
    }

    pub(crate) fn feed(&mut self, bytes: &[u8], out: impl FnMut(Output<'_>)) {
        self.buffer.extend_from_slice(bytes);
        self.run(false, out);
    }

    /// Unpacks what is left. Bytes fed afterwards may start anywhere in a frame.
    pub(crate) fn cut(&mut self, out: impl FnMut(Output<'_>)) {
        self.run(true, out);
        self.buffer.clear();
        self.forget_position();
        self.adrift = true;
    }

    fn forget_position(&mut self) {
        self.open_packet.clear();
        self.current = self.sole_source();
    }

    /// With one source the ID is rarely repeated, and can only be the same.
    fn sole_source(&self) -> Option<StreamId> {
        self.known.iter().all(|&id| id == self.wanted).then_some(self.wanted)
    }

    fn run(&mut self, at_end: bool, mut out: impl FnMut(Output<'_>)) {
        let mut buffer = std::mem::take(&mut self.buffer);
        let mut at = 0;
        while let Some((front, len)) = formatter::front(&buffer[at..]) {
            match front {
                Front::Filler => {}
                Front::Torn if !self.delivered || self.adrift => self.adrift = false,
                Front::Torn => {
                    self.forget_position();
                    self.etm.lose();
                    out(Output::Slip(len));
                }
                Front::Frame(frame) => {
                    let unpacked = self.unpack(&frame);
                    if self.adrift || (unpacked.is_odd && self.pause == 0) {
                        let rest = &buffer[at..];
                        if rest.len() < SEARCH_BYTES && !at_end {
                            break;
                        }
                        let adrift = std::mem::take(&mut self.adrift);
                        let skip =
                            self.find_boundary(&rest[..rest.len().min(SEARCH_BYTES)], adrift);
                        self.pause = SEARCH_PAUSE_FRAMES;
                        if skip > 0 {
                            self.forget_position();
                            if !adrift {
                                self.etm.lose();
                                out(Output::Slip(skip));
                            }
                            at += skip;
                            continue;
                        }
                    }
                    self.pause = self.pause.saturating_sub(1);
                    if unpacked.has_others {
                        self.pass_on_others(&frame);
                    }
                    self.current = unpacked.current;
                    self.open_packet.clear();
                    self.open_packet.extend(&unpacked.bytes[unpacked.parsed..unpacked.len]);
                    let fresh = &unpacked.bytes[unpacked.carried..unpacked.len];
                    self.delivered |= !fresh.is_empty();
                    out(Output::Bytes(fresh));
                }
            }
            at += len;
        }
        buffer.drain(..at);
        self.buffer = buffer;
    }

    fn pass_on_others(&mut self, frame: &[u8; FRAME]) {
        formatter::unpack(frame, &mut self.current.clone(), |id, byte| {
            if formatter::is_source(id) && (self.opaque.contains(&id) || !self.known.contains(&id))
            {
                self.etm.push(id, byte);
            }
        });
        // An ETM that is switched on late was not among the sources at the start.
        if let Some(id) = self.etm.stream.filter(|id| !self.known.contains(id)) {
            self.known.push(id);
            self.opaque.push(id);
        }
    }

    fn unpack(&self, frame: &[u8; FRAME]) -> Unpacked {
        let carried = self.open_packet.len();
        let mut bytes = [0; 4 * FRAME];
        bytes[..carried].copy_from_slice(&self.open_packet);
        let (mut len, mut current, mut is_odd, mut has_others) =
            (carried, self.current, false, false);
        formatter::unpack(frame, &mut current, |id, byte| {
            if id == self.wanted {
                bytes[len] = byte;
                len += 1;
            } else {
                has_others |= formatter::is_source(id);
                is_odd |=
                    if formatter::is_source(id) { !self.known.contains(&id) } else { byte != 0 };
            }
        });
        let mut parsed = 0;
        loop {
            parsed += match parse(&bytes[parsed..len]) {
                Ok((_, packet_len)) => packet_len,
                Err(Fault::Incomplete) => break,
                Err(Fault::Invalid) => {
                    is_odd = true;
                    1
                }
            };
        }
        Unpacked { bytes, carried, parsed, len, current, is_odd, has_others }
    }

    /// How many bytes to skip to reach a frame boundary.
    fn find_boundary(&self, window: &[u8], adrift: bool) -> usize {
        let cost = |skip: usize| {
            let split = detect::split(&window[skip..], self.sole_source().or(self.current));
            let source_cost = |(&id, data): (&StreamId, &Vec<u8>)| match id {
                _ if self.opaque.contains(&id) => (data.len() / 64).min(etm::faults(data)),
                _ if self.known.contains(&id) => detect::faults(data),
                _ if formatter::is_source(id) => 4 + data.len() / 64,
                _ => detect::stray_padding(data),
            };
            split.wasted_frames + split.sources.iter().map(source_cost).sum::<usize>()
        };
        let best = (0..FRAME.min(window.len())).min_by_key(|&skip| cost(skip)).unwrap_or(0);
        // Junk inside intact frames is no reason to move, so a move has to be clearly better.
        if adrift || 2 * cost(best) + 2 < cost(0) { best } else { 0 }
    }
}

/// One frame's share of the wanted stream, after the `carried` bytes of an open packet.
struct Unpacked {
    bytes: [u8; 4 * FRAME],
    carried: usize,
    parsed: usize,
    len: usize,
    current: Option<StreamId>,
    /// Whether anything in the frame suggests that it is not one.
    is_odd: bool,
    has_others: bool,
}
