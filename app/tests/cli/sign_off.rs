//! Chains, p99 budgets, the regression gate and the schedule.

use super::budgets::{check, ticks};
use super::*;

fn write(folder: &tempfile::TempDir, name: &str, bytes: impl AsRef<[u8]>) -> String {
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    path.to_str().unwrap().into()
}

#[test]
fn a_chain_is_reported_with_its_worst_case_step_by_step() {
    let report = swoscope(&[
        "report",
        SAMPLE,
        "--chain",
        "adc, control",
        "--chain",
        "planner,telemetry",
        "--json",
    ])
    .json();
    let chain = &report["chains"][0];
    assert_eq!(
        (&chain["name"], &report["chains"][1]["name"]),
        (&"adc, control".into(), &"planner,telemetry".into())
    );
    assert!(chain["instances"].as_u64().unwrap() > 990);
    assert_eq!(chain["worst"]["at_least_cycles"], chain["latency_cycles"]["max"]);
    // That is where control waited for the planner's lock.
    assert_eq!(chain["worst"]["steps"][1]["end_cycles"], 33_183_259);
    let text = swoscope(&["report", SAMPLE, "--chain", "adc,control"]);
    assert!(
        text.text().contains("control waits for the core  Blocked by planner (setpoint)"),
        "{}",
        text.text()
    );

    swoscope(&["report", SAMPLE, "--chain", "adc,contrl"])
        .assert_refused("Did you mean \"control\"?");
    swoscope(&["report", SAMPLE, "--chain", "adc"]).assert_refused("such as adc,control");
    swoscope(&["report", SAMPLE, "--chain", "adc,Thread mode"]).assert_refused("never activated");
}

#[test]
fn a_chain_has_budgets() {
    let sample = std::fs::read(SAMPLE).unwrap();
    let judge = |rules: &str| {
        check(&sample, &format!(r#"(chains: {{ "adc,control": ({rules}) }})"#), &["--to", "600ms"])
    };
    assert_eq!(judge(r#"max_latency: "400us", p99_latency: "260us", min_runs: 590"#).code, 0);
    assert_eq!(judge(r#"p99_latency: "150us""#).code, 1);
    let broken = judge(r#"max_latency: "260us""#);
    assert!(
        broken.code == 1 && broken.text().contains("control waits for the core: 153.5 µs"),
        "{}",
        broken.text()
    );
    // The switch fires in the middle of the trace, and never again.
    let stopped = r#"(chains: { "adc,limit_switch": (p99_latency: "300ms") })"#;
    assert_eq!(check(&sample, stopped, &["--from", "640ms"]).code, 1);
    judge(r#"max_load: "1%""#).assert_refused("no key \"max_load\"");
    check(&sample, r#"(chains: { "adx,control": (min_runs: 1) })"#, &[])
        .assert_refused("Did you mean \"adc\"?");
}

#[test]
fn a_p99_budget_allows_one_run_in_a_hundred_and_counts_those_that_are_in_doubt() {
    let code = |odd: &[i32]| {
        let trace = ticks(&[&[100; 198], odd].concat());
        check(&trace, r#"(tasks: { "SysTick": (p99_execution: "200cy") })"#, &[]).code
    };
    assert_eq!(
        [&[500, 500][..], &[500, 500, 500], &[500, 500, -500], &[500, 500, -150]].map(code),
        [0, 1, 3, 0]
    );
}

#[test]
fn the_gate_leads_with_what_changed_and_has_the_exit_codes_of_check() {
    let folder = tempfile::tempdir().unwrap();
    let old = write(&folder, "old.bin", ticks(&[200; 100]));
    let new = write(&folder, "new.bin", ticks(&[[200; 50], [300; 50], [300; 50]].concat()));
    let junit = folder.path().join("gate.xml");
    let gate =
        |flags: &[&str]| swoscope(&[&["compare", &old, &new, "--max-regression"], flags].concat());

    let failed = gate(&["10%", "--junit", junit.to_str().unwrap()]);
    let lines: Vec<_> = failed.text().lines().collect();
    assert_eq!((failed.code, lines[0]), (1, "1 regression of over 10%."));
    assert!(
        lines[1].starts_with("- Worse: SysTick's ")
            && lines[1].contains("from 200 cy to 300 cy (+50.0%)"),
        "{}",
        lines[1]
    );
    assert!(std::fs::read_to_string(junit).unwrap().contains(r#"failures="1""#));
    assert_eq!(
        [gate(&["150%"]), gate(&["10%", "--to", "49000cy"]), gate(&["10%", "--to", "4000cy"])]
            .map(|it| it.code),
        [0, 0, 3]
    );
    assert_eq!(gate(&["10%", "--skip", "SysTick"]).code, 0);
    gate(&["10%", "--skip", "SysTik"]).assert_refused("Did you mean \"SysTick\"?");
    let chained = gate(&["3%", "--skip", "SysTick", "--chain", "SysTick,SysTick"]);
    assert!(
        chained.code == 1 && chained.text().contains("Worse: SysTick → SysTick's"),
        "{}",
        chained.text()
    );
    gate(&["10"]).assert_refused("like 10%");

    let plain = swoscope(&["compare", &old, &new, "--json"]).json();
    assert_eq!((&plain["verdict"], &plain["changes"][0]["kind"]), (&Value::Null, &"worse".into()));
}

#[test]
fn the_schedule_bounds_what_was_seen_and_takes_what_ifs() {
    let schedule = |flags: &[&str]| {
        swoscope(&[&["schedule", SAMPLE, "--what-if", "limit_switch.period=10ms"], flags].concat())
    };
    let measured = schedule(&["--json"]).json();
    let number = |task: &str, key: &str| task_where(&measured, "name", task)[key].as_u64().unwrap();
    assert_eq!(number("control", "blocking_cycles"), 44_727, "the planner's longest lock");
    assert_eq!([number("adc", "blocking_cycles"), number("adc", "period_cycles")], [0, 100_000]);
    for task in measured["tasks"].as_array().unwrap() {
        assert!(
            task["meets"] == true
                && task["seen_cycles"].as_u64() <= task["response_cycles"].as_u64(),
            "{task}"
        );
    }
    let steady = schedule(&["--what-if", "control.jitter=0", "--json"]).json();
    assert!(
        number("control", "jitter_cycles") > 0
            && task_where(&steady, "name", "control")["jitter_cycles"] == 0
    );
    let faster = schedule(&["--what-if", "control.period=2kHz"]);
    assert!(
        faster.code == 1 && faster.text().contains("control       can miss"),
        "{}",
        faster.text()
    );
    assert!(faster.text().contains("Measured maxima are not proofs"));
    let longest = number("control", "longest_execution_cycles");
    let codes = [longest, longest + 1]
        .map(|cycles| schedule(&["--what-if", &format!("control.execution={cycles}cy")]).code);
    assert_eq!(codes, [0, 1]);
    let overloaded = schedule(&["--what-if", "adc.period=50us"]);
    assert!(
        ["unbounded", "of the core: adc 119.5%"]
            .iter()
            .all(|part| overloaded.text().contains(part)),
        "{}",
        overloaded.text()
    );

    // The ceiling of the lock follows the priority of its user.
    let raised = schedule(&["--what-if", "control.priority=4", "--json"]).json();
    assert_eq!(task_where(&raised, "name", "adc")["blocking_cycles"], 44_727);
    let folder = tempfile::tempdir().unwrap();
    let budgets =
        write(&folder, "budgets.ron", r#"(tasks: { "control": (max_response: "400us") })"#);
    assert_eq!(schedule(&["--budgets", &budgets]).code, 1);

    schedule(&["--what-if", "contrl.period=1ms"]).assert_refused("Did you mean \"control\"?");
    schedule(&["--what-if", "control.perod=1ms"]).assert_refused("Did you mean \"period\"?");
    schedule(&["--what-if", "control.period=0"]).assert_refused("over zero");
}

#[test]
fn without_a_priority_the_schedule_cannot_tell() {
    let schedule = |flags: &[&str]| {
        swoscope_with_input(&[&["schedule", "-"], flags].concat(), &ticks(&[200; 50]))
    };
    let unsure = schedule(&[]);
    assert!(
        unsure.code == 3 && unsure.text().contains("SysTick has no priority"),
        "{}",
        unsure.text()
    );
    let task = &schedule(&["--priority", "SysTick=1", "--json"]).json()["tasks"][0];
    assert_eq!(
        ["period_cycles", "execution_cycles", "response_cycles"]
            .map(|key| task[key].as_u64().unwrap()),
        [1000, 200, 224]
    );
    schedule(&["--what-if", "SysTick.period=1ms"]).assert_refused("clock");
}

#[test]
fn all_three_are_in_the_reports_for_people() {
    for form in [&["--markdown"][..], &["--html", "-"]] {
        let outcome = swoscope(
            &[&["report", SAMPLE, "--chain", "adc,control", "--baseline", SAMPLE], form].concat(),
        );
        for part in [
            "adc → control",
            "control waits for the core",
            "Nothing is proved to be over 5% worse",
            "Worst seen",
            "Measured maxima are not proofs",
        ] {
            assert!(outcome.text().contains(part), "{part} in {form:?}: {}", outcome.stderr);
        }
    }
}
