//! Time that is missing from a recording because its host paused.

use super::*;

const BUFFER_FULL: u8 = 1;
const TARGET_RESET: u8 = 4;

/// A recording as `docs/recordings.md` has it.
struct Recording {
    bytes: Vec<u8>,
    position: u64,
}

impl Recording {
    fn new() -> Self {
        let mut bytes = b"\x89SWOSCOPE\r\n\x1a\x01\0\0\0".to_vec();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        let mut recording = Self { bytes, position: 0 };
        recording.chunk([1, 0], 0, b"(clock: Some(1000000))");
        recording
    }

    fn chunk(&mut self, kind_and_loss: [u8; 2], milliseconds: u64, payload: &[u8]) {
        let mut header = [&b"\xf5CHK"[..], &kind_and_loss, &[0, 0]].concat();
        header.extend([self.position, milliseconds * 1000].iter().flat_map(|it| it.to_le_bytes()));
        header.extend(
            [payload.len() as u32, crc32fast::hash(payload)].iter().flat_map(|it| it.to_le_bytes()),
        );
        header.extend(crc32fast::hash(&header).to_le_bytes());
        self.bytes.extend([header, payload.into()].concat());
        self.position += match kind_and_loss[0] {
            2 => payload.len() as u64,
            3 => 1,
            4 => payload.len() as u64 + 1,
            _ => 0,
        };
    }
}

/// Ten seconds of ticks of 100 µs, with `paused` milliseconds missing in the middle of one of them.
fn recording(paused: u64, loss: u8) -> Vec<u8> {
    let stamp = |cycles: u32| [0xc0, (cycles - 1) as u8 | 0x80, ((cycles - 1) >> 7) as u8];
    let tick =
        [[0x0e, 15, 0x10], stamp(890), [0x0e, 15, 0x20], stamp(100), [0x0e, 0, 0x30], stamp(10)]
            .concat();
    let mut recording = Recording::new();
    for read in 1..=500 {
        let now = 30 + read * 20 + if read > 250 { paused } else { 0 };
        recording.chunk([2, 0], now, &tick.repeat(20));
        if read == 250 {
            recording.chunk([4, loss], now + paused, &[&tick.repeat(5), &tick[..6]].concat());
            recording.chunk([3, loss], now + paused, &[]);
        }
    }
    recording.chunk([5, 0], 10_030 + paused, &[]);
    recording.bytes
}

fn check(trace: &[u8], head: &str) -> Outcome {
    let file = tempfile::NamedTempFile::new().unwrap();
    let rules = r#"max_execution: "110us", p99_execution: "110us", max_period: "1.1ms", max_load: "15%", min_runs: 100"#;
    std::fs::write(&file, format!(r#"({head} tasks: {{ "SysTick": ({rules}) }})"#)).unwrap();
    swoscope_with_input(&["check", "-", "--budgets", file.path().to_str().unwrap()], trace)
}

#[test]
fn a_pause_is_accepted_up_to_what_the_hosts_clock_allows() {
    let trace = recording(300, BUFFER_FULL);
    let refused = check(&trace, r#"accept_unobserved: "50%","#);
    assert!(
        refused.code == 3 && refused.text().contains("by the host's clock at most 3"),
        "{}",
        refused.text()
    );
    for (allowance, code) in [("400ms", 0), ("5%", 0), ("299ms", 3), ("2%", 3)] {
        let outcome = check(&trace, &format!("accept_missing: {allowance:?},"));
        assert_eq!(outcome.code, code, "{allowance}: {}", outcome.text());
    }
}

#[test]
fn a_reset_is_not_accepted_and_nor_is_a_break_with_no_clock_beside_it() {
    assert_eq!(check(&recording(300, TARGET_RESET), r#"accept_missing: "1h","#).code, 3);
    let raw =
        swoscope_with_input(&["export", "-", "--format", "raw"], &recording(0, BUFFER_FULL)).stdout;
    let damaged = [&raw[..9000], &[0x08, 0x80, 0x80], &raw[9000..]].concat();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, r#"(accept_missing: "1h", tasks: { "SysTick": (min_runs: 1) })"#)
        .unwrap();
    let args = ["check", "-", "--clock", "1MHz", "--budgets", file.path().to_str().unwrap()];
    assert_eq!(swoscope_with_input(&args, &damaged).code, 3);
}
