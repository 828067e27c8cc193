use serde_json::json;

use super::*;

/// SysTick runs of these lengths, 1,000 cycles apart. `0` is an overflow in place of a run, and a
/// negative length has a late timestamp at its end.
pub(super) fn ticks(lengths: &[i32]) -> Vec<u8> {
    let stamp =
        |header: u8, cycles: u32| [header, (cycles - 1) as u8 | 0x80, ((cycles - 1) >> 7) as u8];
    let run = |&length: &i32| match length.unsigned_abs() {
        0 => [&[0x70, 0x0e, 0, 0x30][..], &stamp(0xc0, 1000)].concat(),
        cycles => {
            let end = stamp(if length < 0 { 0xd0 } else { 0xc0 }, cycles);
            [
                [0x0e, 15, 0x10],
                stamp(0xc0, 100),
                [0x0e, 15, 0x20],
                end,
                [0x0e, 0, 0x30],
                stamp(0xc0, 900 - cycles),
            ]
            .concat()
        }
    };
    lengths.iter().flat_map(run).collect()
}

pub(super) fn check(trace: &[u8], budgets: &str, flags: &[&str]) -> Outcome {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, budgets).unwrap();
    swoscope_with_input(
        &[&["check", "-", "--budgets", file.path().to_str().unwrap()], flags].concat(),
        trace,
    )
}

#[track_caller]
fn assert_exit_code(trace: &[u8], head: &str, rules: &str, code: i32) {
    let outcome = check(
        trace,
        &format!("({head} tasks: {{ \"SysTick\": ({rules}) }})"),
        &["--clock", "1MHz"],
    );
    assert_eq!(outcome.code, code, "{}{}", outcome.text(), outcome.stderr);
}

#[test]
fn a_clean_trace_holds_or_breaks_each_rule_to_the_cycle() {
    let trace = ticks(&[100, 140, 120, 100]);
    for (held, broken) in [
        ("max_execution: \"140us\"", "max_execution: \"139.9 µs\""),
        ("max_elapsed: \"140cy\"", "max_elapsed: \"139cy\""),
        ("max_period: \"1ms\", max_jitter: \"0\"", "max_period: \"999us\""),
        ("min_period: \"1ms\"", "min_period: \"1000.1us\""),
        ("min_runs: 4", "min_runs: 5"),
        ("max_load: \"12%\"", "max_load: 0.11"),
    ] {
        assert_exit_code(&trace, "", held, 0);
        assert_exit_code(&trace, "", broken, 1);
    }
    assert_exit_code(&trace, "", "max_latency: \"1s\"", 3);
}

#[test]
fn gaps_make_it_3_unless_accepted_and_never_hide_a_proven_violation() {
    let trace = ticks(&[100, 140, 0, 100, 100]);
    assert_exit_code(&trace, "", "max_execution: \"140us\"", 3);
    assert_exit_code(&trace, "accept_unobserved: \"20%\",", "max_execution: \"140us\"", 3);
    assert_exit_code(
        &trace,
        "accept_unobserved: \"21%\",",
        "max_execution: \"140us\", max_period: \"1ms\"",
        0,
    );
    assert_exit_code(&trace, "", "max_execution: \"139us\"", 1);
    assert_exit_code(&trace, "accept_unobserved: \"21%\",", "min_runs: 5", 3);
    let with_lost_time = [ticks(&[100; 9]), vec![0x08, 0x80, 0x80], ticks(&[100; 9])].concat();
    assert_exit_code(&with_lost_time, "accept_unobserved: \"50%\",", "max_execution: \"1ms\"", 3);
}

#[test]
fn late_timestamps_are_judged_by_their_bounds() {
    let trace = ticks(&[100, -300, 100]);
    assert_exit_code(&trace, "", "max_execution: \"300us\"", 0);
    assert_exit_code(&trace, "", "max_execution: \"299us\"", 3);
    let report = swoscope_with_input(&["report", "-", "--json"], &trace).json();
    assert_eq!(
        task_where(&report, "name", "SysTick")["max_bounds_cycles"]["execution"],
        json!({"at_least": 100, "at_most": 300})
    );
}

#[test]
fn a_task_that_hangs_or_stops_is_a_proven_violation() {
    let idle = [0xc0, 0xff, 0x88, 0x7a];
    assert_exit_code(
        &[&ticks(&[100; 3])[..], &[0x0e, 15, 0x10, 0xc0, 99], &idle].concat(),
        "",
        "max_execution: \"1ms\"",
        1,
    );
    assert_exit_code(&[&ticks(&[100; 3])[..], &idle].concat(), "", "max_period: \"2ms\"", 1);
}

#[test]
fn a_mistake_in_the_file_is_2_with_the_line_and_the_nearest_name() {
    let trace = ticks(&[100; 3]);
    check(&trace, "(tasks: {\n \"Systik\": (min_runs: 1) })", &[])
        .assert_refused("line 2: the trace has no task \"Systik\". Did you mean \"SysTick\"?");
    check(&trace, "(tasks: { \"SysTick\": (\n\n max_exec: \"1us\") })", &[])
        .assert_refused("line 3: there is no key \"max_exec\". Did you mean \"max_execution\"?");
    check(&trace, "(tasks: { \"SysTick\": (max_period: \"1us\") })", &[]).assert_refused("--clock");
}

#[test]
fn junit_has_a_case_for_each_budget_and_replaces_only_its_own_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("junit.xml");
    let budgets =
        r#"(tasks: { "SysTick": (min_runs: 1, max_execution: "9cy", max_latency: "9cy") })"#;
    let run = || check(&ticks(&[100; 3]), budgets, &["--junit", path.to_str().unwrap()]);
    assert_eq!([run().code, run().code], [1, 1]);
    let xml = std::fs::read_to_string(&path).unwrap();
    assert!(
        xml.contains(r#"tests="3" failures="1" errors="1""#)
            && xml.contains(r#"<failure message="reached 100 cy at"#),
        "{xml}"
    );
    std::fs::write(&path, "notes").unwrap();
    run().assert_refused("--force");
    let path = path.to_str().unwrap();
    swoscope(&["check", path, "--budgets", path, "--junit", path, "--force"])
        .assert_refused("is the trace being read");
}

#[test]
fn report_takes_a_range() {
    let report = |flags: &[&str]| {
        swoscope_with_input(
            &[&["report", "-", "--json"], flags].concat(),
            &ticks(&[100, 140, 120, 0, 110]),
        )
    };
    let ranged = report(&["--from", "1ms", "--to", "3000cy", "--clock", "1MHz"]).json();
    let task = task_where(&ranged, "name", "SysTick");
    assert_eq!(
        json!([
            task["runs"],
            task["execution_cycles"]["min"],
            task["load"],
            ranged["duration_cycles"]
        ]),
        json!([2, 120, 0.13, 2000])
    );
    assert_eq!(
        json!([ranged["quality"]["confidence"], ranged["quality"]["gaps"]]),
        json!(["high", []])
    );
    report(&["--from", "1ms"]).assert_refused("--clock");
    report(&["--from", "9000cy"]).assert_refused("outside the trace");
}

#[test]
fn compare_gives_each_side_and_the_change() {
    let old = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&old, ticks(&[100; 4])).unwrap();
    let run = |flags: &[&str]| {
        swoscope_with_input(
            &[&["compare", old.path().to_str().unwrap(), "-"], flags].concat(),
            &ticks(&[150, 0, 150, 150]),
        )
    };
    let comparison = run(&["--json"]).json();
    let task = task_where(&comparison, "name", "SysTick");
    assert_eq!(
        json!([comparison["old"]["confidence"], comparison["new"]["confidence"]]),
        json!(["high", "partial"])
    );
    assert_eq!(
        json!([task["old"]["runs"], task["new"]["runs"], task["change"]["execution"]["max"]]),
        json!([4, 3, 0.5])
    );
    assert!(run(&[]).text().contains("≥ 150 cy  +50.0%"), "{}", run(&[]).text());
}

#[test]
fn accepting_gaps_does_not_forgive_a_run_that_was_seen_and_not_measured() {
    let entered = [0x0e, 15, 0x10, 0xc0, 99];
    let trace = [ticks(&[100; 9]), entered.into(), ticks(&[0, 100, 100])].concat();
    let accept = "accept_unobserved: \"50%\",";
    assert_exit_code(&trace, accept, "max_execution: \"200us\"", 3);
    assert_exit_code(&trace, accept, "max_load: \"12%\"", 3);
    assert_exit_code(&trace, accept, "max_load: \"25%\"", 0);
    assert_exit_code(&trace, accept, "max_load: \"8%\"", 1);
    let unseen = [ticks(&[100; 9]), ticks(&[0, 100, 100])].concat();
    assert_exit_code(&unseen, accept, "max_execution: \"200us\", max_load: \"12%\"", 0);
}

#[test]
fn a_check_that_holds_still_gives_the_caveats_of_a_report_in_every_form() {
    const CAVEAT: &str = "Nothing was audited";
    let trace = ticks(&[100; 9]);
    let budgets = "(tasks: { \"SysTick\": (max_execution: \"100cy\") })";
    let folder = tempfile::tempdir().unwrap();
    let junit = folder.path().join("timing.xml");
    let outcome = check(&trace, budgets, &["--junit", junit.to_str().unwrap()]);
    assert!(outcome.code == 0 && outcome.text().contains(CAVEAT), "{}", outcome.text());
    assert!(std::fs::read_to_string(junit).unwrap().contains(CAVEAT));

    let quality = &check(&trace, budgets, &["--json"]).json()["quality"];
    let report = swoscope_with_input(&["report", "-", "--json"], &trace).json();
    assert_eq!(quality["reasons"], report["quality"]["reasons"]);
    assert!(quality["reasons"].to_string().contains(CAVEAT));
    assert_eq!(
        (&quality["audited_share"], &quality["time_is_missing"]),
        (&json!(0.0), &json!(false))
    );
}
