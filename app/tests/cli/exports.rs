//! What other tools are given, read back by something that we did not write where there is one.

use serde_json::json;

use super::files::TICKS;
use super::*;

/// The ticks, an overflow, a watched write, and a log line that is a formula.
fn mixed_trace() -> Vec<u8> {
    let line = b"=1+\"1\"\n".iter().flat_map(|&byte| [0x01, byte]);
    let parts = [&TICKS[..], &[0x70, 0xc0, 99, 0x0e, 0, 0x30, 0xc0, 9, 0x8d, 7, 0xc0, 9]];
    parts.concat().into_iter().chain(line).chain([0xc0, 9]).collect()
}

fn export(format: &str, flags: &[&str]) -> Outcome {
    let args = [&["export", "-", "--clock", "100MHz", "--format", format], flags].concat();
    let outcome = swoscope_with_input(&args, &mixed_trace());
    assert_eq!(outcome.code, 0, "{}", outcome.stderr);
    outcome
}

#[test]
fn csv_has_runs_gaps_and_values_and_no_formula() {
    let csv = export("csv", &[]);
    let ranged = export("csv", &["--from", "1000cy", "--to", "1120cy"]);
    for row in [
        "\r\nrun,\"SysTick\",0.000001000,100,114,14,14,,measured,,,false,100,100,114,114\r\n",
        "\r\ngap,\"overflow\",0.000011240,1124,1224,",
        "\r\nvalue,\"Comparator 0\",0.000012440,1244,,,,,,7,\"Thread mode\",false,,,,\r\n",
        ",\"'=1+\"\"1\"\"\",",
    ] {
        assert!(csv.text().contains(row), "{row} in {}", csv.text());
    }
    let rows: Vec<_> = ranged.text().lines().skip(1).collect();
    assert_eq!(
        rows,
        ["run,\"SysTick\",0.000011000,1100,1114,14,14,,measured,,,false,1100,1100,1114,1114"]
    );
    swoscope_with_input(&["export", "-", "--format", "raw", "--to", "9cy"], &TICKS)
        .assert_refused("no times");
    swoscope_with_input(&["export", "-", "--format", "vcd", "--from", "9999cy"], &TICKS)
        .assert_refused("outside");
}

#[test]
#[ignore = "needs sigrok-cli"]
fn sigrok_counts_the_cycles_of_each_wire_in_a_vcd() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, export("vcd", &[]).stdout).unwrap();
    let mut sigrok = Command::new("sigrok-cli");
    sigrok.args(["-I", "vcd:downsample=10000", "-O", "bits:width=0", "-i"]).arg(file.path());
    let text = String::from_utf8(sigrok.output().unwrap().stdout).unwrap();
    let high = |name: &str| {
        let bits = text
            .lines()
            .filter_map(|line| line.split_once(':'))
            .filter(|(wire, _)| wire.ends_with(name));
        bits.map(|(_, bits)| bits.matches('1').count()).sum::<usize>()
    };
    assert_eq!([high("SysTick"), high("gap")], [28, 100], "{text}");
}

#[test]
fn vcd_holds_no_level_or_value_through_a_gap() {
    let vcd = export("vcd", &[]);
    assert!(vcd.text().contains("#11240000\nrNaN v0\n1g\nxt"), "{}", vcd.text());
    assert!(vcd.text().contains("#12440000\nr7 v0\n"), "{}", vcd.text());
}

#[test]
#[ignore = "needs Perfetto's Python package"]
fn perfettos_own_schema_reads_the_export() {
    let script = "import sys, json
from google.protobuf.json_format import MessageToDict
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
trace = Trace.FromString(sys.stdin.buffer.read())
size = trace.ByteSize()
trace.DiscardUnknownFields()
assert size == trace.ByteSize()
print(json.dumps(MessageToDict(trace)))";
    let mut python = Command::new("python3");
    python
        .args(["-c", script])
        .env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/../target/python"));
    let mut python = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    python.stdin.take().unwrap().write_all(&export("perfetto", &[]).stdout).unwrap();
    let trace: Value = serde_json::from_slice(&python.wait_with_output().unwrap().stdout).unwrap();
    let packets = trace["packet"].as_array().unwrap();
    let events = |name: &str| {
        let track = packets
            .iter()
            .map(|packet| &packet["trackDescriptor"])
            .find(|track| track["name"] == name);
        let own = packets
            .iter()
            .filter(|packet| packet["trackEvent"]["trackUuid"] == track.unwrap()["uuid"]);
        json!(
            own.map(|p| json!([
                p["timestamp"],
                p["trackEvent"]["type"],
                p["trackEvent"]["doubleCounterValue"]
            ]))
            .collect::<Vec<_>>()
        )
    };
    let begin = |at| json!([at, "TYPE_SLICE_BEGIN", null]);
    let end = |at| json!([at, "TYPE_SLICE_END", null]);
    assert_eq!(
        events("SysTick"),
        json!([begin("1000"), end("1140"), begin("11000"), end("11140")])
    );
    assert_eq!(events("Gaps: data is missing"), json!([begin("11240"), end("12240")]));
    assert_eq!(events("Comparator 0"), json!([["12440", "TYPE_COUNTER", 7.0]]));
    assert_eq!(
        packets.iter().filter(|packet| packet["trackDescriptor"]["counter"].is_object()).count(),
        1
    );
}

#[test]
fn record_streams_the_events_that_it_saves() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("live.swo");
    let path = path.to_str().unwrap();
    let live = swoscope(&["record", "--simulated", "--ndjson", "--duration", "300ms", "-o", path]);
    assert!(live.text().lines().count() > 1000);
    assert!(live.stdout == swoscope(&["export", path, "--format", "ndjson"]).stdout);
}

/// A program that prints the path of a socket, and that socket.
#[cfg(unix)]
fn frontend(folder: &std::path::Path) -> (String, std::os::unix::net::UnixListener) {
    let socket = folder.join("socket");
    let program = folder.join("frontend");
    // Another test's child could hold a file that this process writes, and keep it from running.
    let write = "printf '#!/bin/sh\\necho %s\\n' \"$1\" > \"$2\" && chmod +x \"$2\"";
    let mut shell = Command::new("sh");
    assert!(shell.args(["-c", write, "sh"]).args([&socket, &program]).status().unwrap().success());
    (program.to_str().unwrap().into(), std::os::unix::net::UnixListener::bind(&socket).unwrap())
}

#[cfg(unix)]
#[test]
fn a_recording_feeds_a_frontend_and_outlives_it() {
    use std::io::BufRead;
    let folder = tempfile::tempdir().unwrap();
    let (program, listener) = frontend(folder.path());
    let path = folder.path().join("live.swo");
    let path = path.to_str().unwrap();
    let reader = std::thread::spawn(move || {
        let first_lines_of_next_client = || {
            let client = std::io::BufReader::new(listener.accept().unwrap().0);
            client.lines().take(100).map(Result::unwrap).collect::<String>()
        };
        [first_lines_of_next_client(), first_lines_of_next_client()]
    });
    let live = swoscope(&["record", "--simulated", "--duration", "1s", "-F", &program, "-o", path]);
    assert!(live.code == 0 && live.stderr.contains("the recording goes on"), "{}", live.stderr);
    assert!(
        swoscope(&["report", path, "--json"]).json()["duration_cycles"].as_u64() > Some(90_000_000)
    );
    swoscope(&["export", path, "--frontend", &program]).assert_refused("has closed its socket");
    let texts = reader.join().unwrap();
    assert!(texts[0] == texts[1] && texts[0].contains(r#""name":"app::control""#), "{texts:?}");
}

#[cfg(unix)]
#[test]
fn a_frontend_gets_rtic_scopes_lines() {
    let folder = tempfile::tempdir().unwrap();
    let (program, listener) = frontend(folder.path());
    let args = ["export", "-", "--clock", "100MHz", "--frontend", &program];
    assert_eq!(swoscope_with_input(&args, &mixed_trace()).code, 0);
    let text = std::io::read_to_string(listener.accept().unwrap().0).unwrap();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let exit = json!({"Task": {"name": "SysTick", "action": "Exited"}});
    assert_eq!(
        lines[1],
        json!({"timestamp": {"Sync": {"secs": 0, "nanos": 1140}}, "events": [exit]})
    );
    assert_eq!((lines.len(), &lines[4]["events"]), (5, &json!(["Overflow"])));
    swoscope(&["export", SAMPLE, "--frontend", "absent"])
        .assert_refused("rtic-scope-frontend-absent");
}

#[test]
fn completions_know_the_verbs() {
    assert!(swoscope(&["completions", "bash"]).text().contains("--lcov"));
}

#[test]
fn it_tells_its_version_and_shows_examples() {
    let version = format!("swoscope {}", env!("CARGO_PKG_VERSION"));
    assert_eq!(swoscope(&["--version"]).text().trim(), version);
    assert!(swoscope(&["--help"]).text().contains("swoscope --demo"));
}

#[cfg(target_os = "linux")]
#[test]
fn the_desktop_entry_starts_this_program_and_has_its_icon() {
    let folder = tempfile::tempdir().unwrap();
    let output = command(&["desktop"]).env("XDG_DATA_HOME", folder.path()).output().unwrap();
    assert_eq!(Outcome::of(output).code, 0);
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let entry = read("applications/swoscope.desktop");
    let exec = entry.lines().find_map(|line| line.strip_prefix("Exec=\"")?.strip_suffix("\" %f"));
    assert!(
        exec.is_some_and(|path| path.starts_with('/') && path.ends_with("/swoscope")),
        "{entry}"
    );
    assert!(entry.contains("\nIcon=swoscope\n"));
    assert!(read("icons/hicolor/scalable/apps/swoscope.svg").contains("<svg"));
}
