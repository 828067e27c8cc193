//! Turns the bytes that a Cortex-M sends over SWO into timed events.
//!
//! Bytes pass through four stages: formatter frames (when the stream has them), ITM/DWT packets,
//! the clock, and the audit of that clock against sync packets. Whatever is lost on the way
//! comes out as a [`Gap`]. [`rtt`] records give the same events, and [`etm`] windows beside the
//! ITM stream give the instructions that ran.
//!
//! This crate knows nothing of files, devices, threads or windows.
//!
//! ```
//! use swoscope_decoder::{Cycles, Decoder, Options};
//!
//! // SysTick is entered, and exits 14 cycles later.
//! let bytes = [0x0e, 0x0f, 0x10, 0xc0, 0x63, 0x0e, 0x0f, 0x20, 0xc0, 0x0d];
//! let mut decoder = Decoder::new(Options::default());
//! let mut events = decoder.feed(&bytes).to_vec();
//! events.extend(decoder.finish());
//! assert_eq!(events[1].cycles - events[0].cycles, Cycles(14));
//! ```

#![warn(missing_docs)]

mod audit;
mod clock;
mod decoder;
mod deframer;
mod detect;
pub mod etm;
mod event;
pub mod firmware;
mod formatter;
mod framer;
mod packet;
pub mod rtt;
mod units;

pub use decoder::{Counts, Decoder, Framing, Options, Prescaler, Protocol, Streams};
pub use event::{
    Access, Action, Counters, Dating, Event, EventKind, Gap, GapCause, TransportLoss, Watch,
};
pub use units::{Address, Comparator, Cycles, Exception, Hz, Port, StreamId, Width};
