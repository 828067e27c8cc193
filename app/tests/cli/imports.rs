//! Other tools' files give the same events as the plain bytes, or a message.

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use super::files::TICKS;
use super::*;

fn export(input: &[u8], format: &str, flags: &[&str]) -> Outcome {
    swoscope_with_input(&[&["export", "-", "--format", format], flags].concat(), input)
}

#[track_caller]
fn assert_reads_as(input: impl AsRef<[u8]>, bytes: &[u8]) {
    let outcome = export(input.as_ref(), "raw", &[]);
    assert_eq!(outcome.stdout, bytes, "{}", outcome.stderr);
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn bytes_as_text_are_read_in_every_spelling() {
    let each = |spell: fn(&u8) -> String, between| {
        TICKS.iter().map(spell).collect::<Vec<_>>().join(between)
    };
    let plain = each(|b| format!("{b:02x}"), "");
    let marked = each(|b| format!("{b:#04x}"), ", ");
    let texts = [
        each(|b| format!("{b:02x}"), " "),
        each(|b| format!("{b:x}"), "\n"),
        each(|b| format!("{b}"), ","),
        each(|b| format!("\\x{b:02x}"), ""),
        format!("{}\n{}\n", &plain[..41], &plain[41..]),
        format!(
            "/* a\ncapture */ const uint8_t swo[31] = {{ // start\n{marked},\n}};\nint len = 31;\n"
        ),
        format!("const SWO: [u8; 31] = {TICKS:?};"),
        "00000000: 0e0f 10c0 630e 0f20 c00d 0e00 30c0 090e  ....c.. ....0...\n\
         00000010: 0f10 c0cf 070e 0f20 c00d 0e00 30c0 09    ....... ....0..\n"
            .into(),
        "00000000  0e 0f 10 c0 63 0e 0f 20  c0 0d 0e 00 30 c0 09 0e  |....c.. ....0...|\n\
         00000010  0f 10 c0 cf 07 0e 0f 20  c0 0d 0e 00 30 c0 09     |....... ....0..|\n0000001f\n"
            .into(),
    ];
    for text in texts {
        assert_reads_as(&text, &TICKS);
        assert_reads_as(format!("\u{feff}{}", text.to_uppercase().replace('\n', "\r\n")), &TICKS);
        assert_reads_as(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &TICKS);
        let marked = format!("\u{feff}{text}");
        assert_reads_as(
            gzip(&marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()),
            &TICKS,
        );
    }
    assert_reads_as(
        "00000000  01 41  |.A|\n*\n00000006  01 42  |.B|\n00000008\n",
        b"\x01A\x01A\x01A\x01B",
    );
    let eight = "01 41 01 41 01 41 01 41";
    for dump in [
        format!("0000000 {eight}\n*\n0000020 01 0a\n0000022\n"),
        format!("0000000 {eight}\n0000008 {eight}\n0000016 01 0a\n0000018\n"),
        format!("20000000 = {eight} {eight}\n20000010 = 01 0A\n"),
        format!(
            "0x20000000 <buf>:{}\n0x20000010 <buf+16>:\t0x01\t0x0a\n",
            "\t0x01\t0x41".repeat(8)
        ),
        format!("b'{}\\x01\\n'\n", "\\x01A".repeat(8)),
    ] {
        assert_reads_as(dump, &[&b"\x01A".repeat(8)[..], b"\x01\n"].concat());
    }
}

#[test]
fn what_is_ambiguous_or_broken_is_named() {
    for (text, cause) in [
        ("14 15 16 70", "hex or decimal"),
        ("0000000 0f0e c010 0e63\n", "byte order"),
        ("00000000: c0100f0e 20410e63  ....c.A.\n", "xxd -e"),
        ("00000000: 0e0f  ..\n00000010: 10c0  ..\n", "line 2: its offset"),
        ("14,15,16,\n192,300", "line 2: \"300\""),
        ("0e 0f 10 c0 63\n0e zz", "line 2: \"zz\""),
        ("0e0f10c0630e0f2", "odd number"),
        (":040000000E0F10C00F\n:00000001FF\n", "Intel HEX"),
        ("b'\\x0e\\x0f'\nb'\\x10'", "Python bytes"),
        (&("0e 0f ".repeat(40) + "\0"), "line 1: \"\\0\""),
        ("int a[] = {1, 2}; int b[] = {3};", "second array"),
        ("int a[] = {0x0e0f10c0};", "more than a byte"),
        ("fn main() {\n    println!(\"hi\");\n}\n", "is text, not a trace"),
        ("a bad cafe is a dead end, said the man", "is text, not a trace"),
    ] {
        export(text.as_bytes(), "ndjson", &[]).assert_refused(cause);
    }
}

#[test]
fn gzip_is_read_up_to_a_cut() {
    let bytes = std::fs::read(SAMPLE).unwrap();
    let packed = gzip(&bytes);
    let whole = export(&bytes, "ndjson", &[]).stdout;
    assert!(export(&packed, "ndjson", &[]).stdout == whole);
    let cut = export(&packed[..packed.len() * 3 / 4], "ndjson", &[]);
    assert!(cut.code == 0 && cut.stderr.contains("cut off"), "{}", cut.stderr);
    assert!(cut.stdout.len() > whole.len() / 4 && cut.stdout[..9999] == whole[..9999]);
    export(&gzip(&gzip(&gzip(&TICKS))), "ndjson", &[]).assert_refused("gzip archive inside");
}

/// Each line's bytes as a UART sends them, in a sigrok file.
fn sigrok_file(lines: &[(&str, &[u8])], samples_per_bit: f64) -> Vec<u8> {
    let level = |bytes: &[u8], sample: usize| {
        let place = ((sample as f64 / samples_per_bit) as usize).checked_sub(7)?;
        // A pause after every other byte.
        let byte = bytes.get(place / 23 * 2 + usize::from(place % 23 >= 10))?;
        let place = place % 23;
        Some(place >= 20 || (0x200 | u16::from(*byte) << 1) >> (place % 10) & 1 == 1)
    };
    let sample = |at| {
        lines
            .iter()
            .rfold(0, |bits, (_, bytes)| bits << 1 | u8::from(level(bytes, at).unwrap_or(true)))
    };
    let samples: Vec<_> =
        (0..(samples_per_bit * 13.0) as usize * (lines[0].1.len() + 2)).map(sample).collect();
    let names = (1..).zip(lines).map(|(number, (name, _))| format!("probe{number}={name}\n"));
    let metadata = format!(
        "[device 1]\ncapturefile=logic-1\nsamplerate=24 MHz\nunitsize=1\n{}",
        String::from_iter(names)
    );
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let parts = (1..)
        .zip(samples.chunks(samples.len() / 11))
        .map(|(number, part)| (format!("logic-1-{number}"), part));
    for (name, bytes) in parts.chain([("metadata".into(), metadata.as_bytes())]) {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_sigrok_files_channel_and_baud_rate_are_found_or_asked_for() {
    let bytes = TICKS.repeat(8);
    let clock = [0x55; 248];
    for samples_per_bit in [3.0, 3.3, 4.57, 12.0, 208.3] {
        assert_reads_as(
            sigrok_file(&[("D0", &clock), ("D1", &[]), ("D2", &bytes)], samples_per_bit),
            &bytes,
        );
    }
    let two = sigrok_file(&[("D0", &bytes), ("D1", &bytes[15..])], 12.0);
    export(&two, "raw", &[]).assert_refused("D0, D1. Choose one with --channel");
    assert_eq!(export(&two, "raw", &["--channel", "d1", "--baud", "2M"]).stdout, bytes[15..]);
    export(&two, "raw", &["--channel", "D7"]).assert_refused("It has \"D0\", \"D1\"");
    export(&two, "raw", &["--channel", "D0", "--baud", "24M"]).assert_refused("only 1.0 samples");
    export(&two[..two.len() / 2], "raw", &[]).assert_refused("damaged zip");
}

/// `TICKS` and then a software task, as RTIC Scope would have saved them at 84 MHz.
fn scope_file(header: &Value, irqn: u16, stamp: fn(u64, u64) -> Value) -> String {
    let step =
        |vector: &Value, action| json!({"ExceptionTrace": {"exception": vector, "action": action}});
    let mark = |comparator| json!({"DataTraceValue": {"comparator": comparator, "access_type": "Write", "value": [0]}});
    let tick = json!({"Exception": "SysTick"});
    let thread = json!("ThreadMode");
    let irq = json!({"Interrupt": {"irqn": irqn}});
    let tick = |wait| {
        [
            (step(&tick, "Entered"), wait),
            (step(&tick, "Exited"), 13),
            (step(&thread, "Returned"), 9),
        ]
    };
    let task =
        [(step(&irq, "Entered"), 50), (mark(1), 9), (mark(2), 499), (step(&irq, "Exited"), 9)];
    let mut ticks = 0;
    let mut nanos = 0;
    let mut file = header.to_string();
    for (packet, delta) in [&tick(99)[..], &tick(975), &task].concat() {
        ticks += delta;
        nanos += u64::div_ceil(delta * 1000, 84);
        let record =
            json!({"timestamp": stamp(ticks, nanos), "packets": [packet], "malformed_packets": []});
        file += &record.to_string();
    }
    file
}

#[test]
fn every_layout_of_rtic_scope_gives_the_cycles_of_the_wire_and_its_names() {
    let new = json!({"program_name": "demo", "tpiu_freq": 84_000_000, "maps": {
        "software": {"task_dispatchers": [{"Interrupt": {"irqn": 6}}], "comparators": [[1, "Entered"], [2, "Exited"]], "map": [[0, ["app", "worker"]]]},
        "hardware": [[{"Exception": "SysTick"}, ["app", "tick"]]]}});
    let old = json!({"freq": 84_000_000, "maps": {"exceptions": {"SysTick": ["app", "tick"]},
        "interrupts": {"23": [["app", "button"], "EXTI1"]}, "sw_assocs": {"0": ["app", "worker"]}}});
    let files = [
        scope_file(&new, 6, |_, nanos| json!({"Sync": {"secs": 0, "nanos": nanos}})),
        scope_file(
            &new,
            6,
            |_, nanos| json!({"offset": {"secs": 0, "nanos": nanos}, "data_relation": "Sync"}),
        ),
        scope_file(
            &old,
            22,
            |ticks, _| json!({"base": null, "delta": ticks, "data_relation": "Sync", "diverged": false}),
        ),
    ];
    for file in &files {
        assert!(export(file.as_bytes(), "raw", &[]).stdout.starts_with(&TICKS));
        let report = swoscope_with_input(&["report", "-", "--json"], file.as_bytes()).json();
        assert_eq!(
            (&report["clock_hz"], &report["quality"]["gap_count"]),
            (&json!(84_000_000), &json!(0))
        );
        assert_eq!(task_where(&report, "name", "app::tick")["period_cycles"]["max"], 1000);
        let worker = task_where(&report, "name", "app::worker");
        assert_eq!(
            (&worker["execution_cycles"]["max"], &worker["exception"]),
            (&json!(500), &json!(22))
        );
        let cut =
            swoscope_with_input(&["report", "-", "--json"], &file.as_bytes()[..file.len() - 30]);
        assert!(
            cut.stderr.contains("cut off")
                && task_where(&cut.json(), "name", "app::tick")["runs"] == 2
        );
    }
    let (before, after) = files[0].rsplit_once(r#""malformed_packets":[]"#).unwrap();
    let junk = format!(r#"{before}"malformed_packets":[{{"InvalidHeader":4}}]{after}"#);
    let report = swoscope_with_input(&["report", "-", "--json"], junk.as_bytes()).json();
    assert_eq!(report["quality"]["gaps"][0]["cause"], "malformed", "{report}");
    export(br#"{"program_name":"x","ma"#, "ndjson", &[]).assert_refused("header is damaged");
}
