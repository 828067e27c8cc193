//! The TPIU formatter's 16-byte frames, which interleave several trace streams.

use crate::StreamId;

pub(crate) const FRAME: usize = 16;
const FULL_SYNC: [u8; 4] = [0xff, 0xff, 0xff, 0x7f];
const HALF_SYNC: [u8; 2] = [0xff, 0x7f];

/// What stands at the front of a formatted stream.
pub(crate) enum Front {
    Frame([u8; FRAME]),
    /// A sync between frames.
    Filler,
    /// Part of a frame that a full sync cut short.
    Torn,
}

/// Reads one frame or sync and returns the bytes used, or `None` when more are needed.
///
/// `0xff` is never the first byte of a halfword in a frame, so syncs cannot be mistaken for data.
pub(crate) fn front(bytes: &[u8]) -> Option<(Front, usize)> {
    let mut frame = [0; FRAME];
    let (mut filled, mut at) = (0, 0);
    while filled < FRAME {
        let pair = bytes.get(at..at + 2)?;
        if pair[0] == 0xff {
            let sync_at = |start: usize| bytes[start..].starts_with(&FULL_SYNC);
            if pair == HALF_SYNC {
                at += 2;
                // A frame is never padded without end; giving up keeps the lookahead bounded.
                if filled == 0 || at > 16 * FRAME {
                    return Some((if filled == 0 { Front::Filler } else { Front::Torn }, at));
                }
                continue;
            } else if at > 0 && pair[1] == 0xff && bytes.get(at + 2)? == &0x7f && sync_at(at - 1) {
                return Some((Front::Torn, at + 3));
            } else if pair[1] == 0xff && bytes.get(at + 3).map(|_| sync_at(at))? {
                return Some((if filled == 0 { Front::Filler } else { Front::Torn }, at + 4));
            }
        }
        frame[filled..filled + 2].copy_from_slice(pair);
        (filled, at) = (filled + 2, at + 2);
    }
    Some((Front::Frame(frame), at))
}

/// Hands each data byte of a frame to `emit`. `current` carries the stream from frame to frame.
pub(crate) fn unpack(
    frame: &[u8; FRAME],
    current: &mut Option<StreamId>,
    mut emit: impl FnMut(StreamId, u8),
) {
    let mut emit = |stream: Option<StreamId>, byte| stream.map(|stream| emit(stream, byte));
    for pair in 0..FRAME / 2 {
        let first = frame[2 * pair];
        let aux = frame[FRAME - 1] >> pair & 1;
        let mut owner = *current;
        if first & 1 == 0 {
            emit(owner, first | aux);
        } else {
            *current = Some(StreamId(first >> 1));
            // The auxiliary bit of an ID says that the next byte is still the old stream's.
            owner = if aux == 1 { owner } else { *current };
        }
        if pair < FRAME / 2 - 1 {
            emit(owner, frame[2 * pair + 1]);
        }
    }
}

/// Whether an ID carries trace, as opposed to padding (0) or triggers and flushes (0x70 up).
pub(crate) fn is_source(id: StreamId) -> bool {
    (1..0x70).contains(&id.0)
}
