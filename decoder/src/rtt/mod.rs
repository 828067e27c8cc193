//! The records that `swoscope-trace` writes to an RTT channel. `docs/rtt.md` has their format.
//!
//! They become the events that exception trace and marks would have given over SWO. This module
//! knows nothing of RTT's control block, of how its buffers are read, or of any other protocol.

mod decoder;
mod record;

pub(crate) use self::decoder::RttDecoder;
pub use self::record::{RECORD_BYTES, Timer, text_records};
use crate::protocol::{ProtocolDecoder, Recogniser, Sample, Verdict};
use crate::{Framing, Options, Protocol};

pub(crate) const RECOGNISER: Recogniser = Recogniser { from_options, from_sample };

fn from_options(options: &Options) -> Option<Box<dyn ProtocolDecoder>> {
    if options.protocol() != Protocol::Rtt {
        return None;
    }
    Some(Box::new(RttDecoder::default()))
}

fn from_sample(sample: Sample<'_>, options: &Options) -> Verdict {
    if options.framing != Some(Framing::Formatted) && record::has_records(sample.bytes) {
        Verdict::Accepted { decoder: Box::new(RttDecoder::default()), offset: 0 }
    } else {
        Verdict::Rejected
    }
}
