//! An ETM stream, followed through a small program.

#![no_main]

use std::sync::LazyLock;

use swoscope_decoder::etm::Walk;
use swoscope_decoder::firmware::{Elf, Program};
use swoscope_decoder::{Decoder, Framing, Options, StreamId};

static PROGRAM: LazyLock<Program> = LazyLock::new(|| {
    let bytes = include_bytes!("../../decoder/tests/firmware/c/dwarf5.elf");
    Program::of(&Elf::parse(bytes).expect("it is an ELF"))
});

libfuzzer_sys::fuzz_target!(|etm: &[u8]| {
    let mut options = Options::default();
    (options.framing, options.etm_stream) = (Some(Framing::Formatted), Some(StreamId(2)));
    // Each frame names the stream before each of its bytes, which spares the auxiliary bits.
    let mut bytes = vec![0xff, 0xff, 0xff, 0x7f];
    for part in etm.chunks(7) {
        let pair = |at: usize| part.get(at).map_or([1, 0], |&byte| [2 << 1 | 1, byte]);
        bytes.extend((0..8).flat_map(pair));
    }
    let mut decoder = Decoder::new(options);
    decoder.feed(&bytes);
    let mut windows = decoder.windows().to_vec();
    decoder.finish();
    windows.extend_from_slice(decoder.windows());
    for walk in windows.iter().filter_map(|window| Walk::of(window, &PROGRAM).ok()) {
        assert!(walk.steps.iter().all(|step| step.frame < walk.frames.len()));
        assert!(walk.frames.iter().all(|frame| walk.steps.get(frame.steps.clone()).is_some()));
    }
});
