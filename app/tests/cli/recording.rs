use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Child;

use serde_json::json;

use super::*;

fn report(path: &Path) -> Value {
    swoscope(&["report", path.to_str().unwrap(), "--json"]).json()
}

/// Starts an endless recording, and waits until a second of it is on disk.
fn start_recording(path: &Path) -> Child {
    let mut child =
        command(&["record", "--simulated", "-o", path.to_str().unwrap()]).spawn().unwrap();
    let mut first_line = String::new();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut first_line).unwrap();
    assert!(first_line.contains("Simulated") && first_line.contains("STM32F411"), "{first_line}");
    while path.metadata().map_or(0, |meta| meta.len()) < 75_000 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    child
}

#[test]
fn a_recording_can_be_reported_listed_and_exported_raw() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] =
        ["first", "second"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    for path in [&first, &second] {
        let outcome = swoscope(&[
            "record",
            "--simulated",
            "-o",
            path,
            "--duration",
            "400ms",
            "--priority",
            "IRQ28=7",
        ]);
        assert!(outcome.code == 0 && outcome.stderr.contains("Saved"), "{}", outcome.stderr);
    }
    swoscope(&["record", "--simulated", "-o", &first]).assert_refused("--force");
    let recorded = report(Path::new(&first));
    assert_eq!(
        (&recorded["simulated"], &task_where(&recorded, "exception", 44)["priority"]),
        (&json!(true), &json!(7))
    );

    std::fs::write(folder.path().join("notes.txt"), "not a recording").unwrap();
    let listing = swoscope(&["list", folder.path().to_str().unwrap()]);
    let names: Vec<_> =
        listing.text().lines().skip(1).map(|line| line.split("  ").next().unwrap()).collect();
    assert_eq!(names, [&second, &first]);

    let raw = swoscope(&["export", &first, "--format", "raw"]).stdout;
    let runs = |report: &Value| task_where(report, "exception", 34)["runs"].as_u64().unwrap();
    assert!(runs(&swoscope_with_input(&["report", "-", "--json"], &raw).json()) >= runs(&recorded));
}

#[test]
fn a_killed_recording_opens() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("killed.swo");
    let mut child = start_recording(&path);
    child.kill().unwrap();
    child.wait().unwrap();
    let report = report(&path);
    assert!(report["duration_cycles"].as_u64().unwrap() > 80_000_000);
    assert!(report["quality"]["reasons"].to_string().contains("was not closed"));
}

#[cfg(unix)]
#[test]
fn ctrl_c_closes_the_recording() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("interrupted.swo");
    let mut child = start_recording(&path);
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(0));
    assert!(!report(&path)["quality"]["reasons"].to_string().contains("was not closed"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_ends_the_recording_with_its_cause() {
    swoscope(&["record", "--simulated", "-o", "/dev/full"]).assert_refused("the disk is full");
}

#[test]
fn the_probe_list_has_the_simulated_board_and_the_udev_rules_are_built_in() {
    assert!(swoscope(&["probes"]).text().contains("Simulated NUCLEO-F411RE"));
    assert!(swoscope(&["probes", "--udev-rules"]).text().contains(r#"ATTRS{idVendor}=="0483""#));
    swoscope(&["record", "-o", "x.swo"]).assert_refused("--simulated");
}

#[test]
fn a_version_1_recording_opens_whole() {
    let report =
        report(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/recording-v1.swo"));
    let control = task_where(&report, "name", "control");
    let planner = task_where(&report, "name", "planner");
    assert_eq!(
        json!([report["chip"], report["clock_hz"], report["simulated"], report["duration_cycles"]]),
        json!(["STM32F411", 100_000_000, true, 6021598])
    );
    assert_eq!(
        json!([
            control["priority"],
            control["runs"],
            control["latency_cycles"]["max"],
            planner["runs"]
        ]),
        json!([3, 61, 3388, 5])
    );
    assert_eq!(
        (&report["regions"][0]["name"], &report["quality"]["confidence"]),
        (&json!("setpoint"), &json!("high"))
    );
}

#[test]
fn record_watches_and_samples() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("watched.swo");
    let record = |flags: &[&str]| {
        swoscope(
            &[
                &[
                    "record",
                    "--simulated",
                    "--duration",
                    "200ms",
                    "--force",
                    "-o",
                    path.to_str().unwrap(),
                ],
                flags,
            ]
            .concat(),
        )
    };
    record(&["--watch", "SPED"]).assert_refused("Did you mean \"SPEED\"?");
    record(&["--watch", "0x20000000:u64"])
        .assert_refused("is 8 bytes, and a comparator watches 1, 2 or 4. Watch one of");
    assert!(!path.exists());
    assert_eq!(record(&["--watch", "SPEED,pc", "--watch", "0x20000004,reads"]).code, 0);
    let five: Vec<_> =
        (0..5).map(|word| format!("--watch=0x{:x}", 0x2000_0000 + 4 * word)).collect();
    record(&five.iter().map(String::as_str).collect::<Vec<_>>()).assert_refused("comparators");
    // That has not replaced the recording.
    let watches = &report(&path)["watches"];
    let speed = &watches[0];
    let odometer = &watches[1];
    assert!(speed["name"] == "SPEED" && speed["writers"]["control"].as_u64() > Some(20), "{speed}");
    assert!(
        odometer["writes"] == 0 && odometer["readers"]["planner"].as_u64() > Some(2),
        "{odometer}"
    );
    assert_eq!(record(&["--sample", "16384"]).code, 0);
    let profile = &report(&path)["profile"];
    assert_eq!([&profile[0]["function"], &profile[1]["function"]], ["(asleep)", "control"]);
}

#[test]
fn a_profile_from_a_saturated_link_is_said_to_be_skewed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sampled.swo");
    let record =
        ["record", "--simulated", "--duration", "300ms", "--force", "-o", path.to_str().unwrap()];
    for (interval, is_skewed) in [("1024", true), ("16384", false)] {
        assert_eq!(swoscope(&[&record[..], &["--sample", interval]].concat()).code, 0);
        let reasons = report(&path)["quality"]["reasons"].to_string();
        assert_eq!(reasons.contains("the profile understates"), is_skewed, "{reasons}");
    }
}
