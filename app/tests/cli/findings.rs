//! What `report` starts with, and the causes that `check` gives.

use super::*;

#[test]
fn a_report_starts_with_the_ranked_findings() {
    let outcome = swoscope(&["report", SAMPLE, "--budgets", BUDGETS]);
    let lines: Vec<_> = outcome.text().lines().skip(2).take(4).collect();
    assert_eq!(lines[0], "Findings");
    assert!(lines[1].starts_with("1. Broken budget: control broke its max_latency of 50us once"));
    assert!(lines[2].starts_with("2. Priority inversion: control waited once for planner"));
    assert!(lines[3].starts_with("3. Evidence:"));

    let findings = &swoscope(&["report", SAMPLE, "--json"]).json()["findings"];
    assert_eq!(
        (&findings[0]["kind"], &findings[0]["at_cycles"]),
        (&"inversion".into(), &33_183_259.into())
    );
}

#[test]
fn a_range_has_its_own_findings_and_its_own_count_of_events() {
    let range = [SAMPLE, "--from", "100.000 000 ms", "--to", "20,000,000 cy"];
    let report = swoscope(&[&["report"], &range[..]].concat());
    assert!(report.text().contains("No findings."), "{}", report.text());
    let events = swoscope(&[&["export", "--format", "ndjson", "-o", "-"], &range[..]].concat());
    let count = events.text().lines().filter(|line| line.contains("\"cycles\"")).count();
    let count = format!("{},{:03} events", count / 1000, count % 1000);
    assert!(report.text().contains(&count), "{count} in {}", report.text());
}

#[test]
fn check_gives_the_cause_and_the_time_of_a_broken_budget() {
    let folder = tempfile::tempdir().unwrap();
    let junit = folder.path().join("junit.xml");
    let outcome =
        swoscope(&["check", SAMPLE, "--budgets", BUDGETS, "--junit", junit.to_str().unwrap()]);
    let cause = "Blocked by planner (setpoint)";
    assert_eq!(outcome.code, 1);
    assert!(
        outcome.text().contains(&format!("Why control broke max_latency: {cause}")),
        "{}",
        outcome.text()
    );
    assert!(outcome.text().contains("at 331.832\u{202f}590"), "{}", outcome.text());
    assert!(std::fs::read_to_string(junit).unwrap().contains(cause));
}
