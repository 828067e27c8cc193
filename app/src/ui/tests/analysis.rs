use crate::base::units::Scale;
use std::time::Duration;
use swoscope_decoder::Hz;

use eframe::egui::OutputCommand;
use swoscope_capture::{Capture, Destination, Live, Source};

use super::*;
use crate::ui::scene::AnalysisMessage;
use crate::ui::scene::Selection;

impl Window {
    /// A second of the simulated board, in which the planner once holds its lock for too long.
    pub(super) fn with_recording() -> Self {
        let mut window = Self::empty();
        let path = window.folder.path().join("motor.swo");
        let mut live = Live::new(Source::simulated(SimulatedBoard::unpaced(1, Duration::MAX)));
        live.duration = Some(Duration::from_secs(1));
        live.destination = Some(Destination::new(path.clone()));
        for _update in Capture::start(live) {}
        window.drop_file(path);
        window
    }

    #[track_caller]
    pub(super) fn click_containing(&mut self, text: &str) {
        let rect = self.harness.get_all_by_label_contains(text).next().unwrap().rect();
        self.drag(PointerButton::Primary, [rect.center(); 2]);
    }

    pub(super) fn selected_start(&self) -> Option<u64> {
        self.view().selected_span().map(|span| span.start.0)
    }
}

#[test]
fn two_clicks_lead_from_the_worst_latency_to_the_culprit() {
    let mut window = Window::with_recording();
    window.click("Latency");
    assert!(window.shows("no ready mark"), "an unknown latency is not shown as zero");
    window.click_containing("max of control");
    assert!(
        window.shows("Blocked by planner (setpoint)") && window.shows("which has a lower priority")
    );
    assert!(window.rect("control track").contains(window.rect("Selection").center()));

    window.click("Blocked by planner (setpoint)");
    assert!(window.shows("Lock held by planner"));
}

#[test]
fn the_table_follows_the_measured_range_and_sorts_and_copies() {
    let mut window = Window::with_trace(WORDS);
    assert!(window.shows("max of SysTick: ≥ 2,500 cy"));
    window.click("max");
    assert!(
        window.rect("max of IRQ 6: ≥ 6,000 cy").top()
            < window.rect("max of SysTick: ≥ 2,500 cy").top()
    );

    window.drag(PointerButton::Primary, [window.point("CPU", 5_000), window.point("CPU", 27_000)]);
    window.wait_until(|window| window.shows("max of SysTick: 2,000 cy"));
    window.harness.get_by_label("Copy").click_accesskit();
    window.harness.step();
    let [OutputCommand::CopyText(text)] = &window.harness.output().platform_output.commands[..]
    else {
        panic!()
    };
    assert!(text.lines().nth(2).unwrap().starts_with("SysTick\t2\t0\t0\t0.18"), "{text}");
}

#[test]
fn the_plots_and_the_matrix_lead_to_runs() {
    let mut window = Window::with_trace(WORDS);
    window.drag(PointerButton::Primary, [window.point("SysTick", 11_000); 2]);
    window.click("Plots");
    window.wait_until(|window| window.shows("Histogram"));
    let histogram = window.rect("Histogram");
    window.drag(PointerButton::Primary, [histogram.lerp_inside([0.945, 0.8]); 2]);
    assert_eq!(window.selected_start(), Some(30_000));
    let scatter = window.rect("Run by run");
    window.drag(PointerButton::Primary, [scatter.lerp_inside([0.499, 0.95]); 2]);
    assert_eq!(window.selected_start(), Some(20_000));

    window.click("Preemptions");
    window.click("1× · 2,000 cy");
    assert_eq!(window.selected_start(), Some(17_000));
    window.click("CPU load");
    window.click("Load over time");
    assert!(window.view().viewport.width_cycles < 1000.0);
}

#[test]
fn runs_can_be_found_by_a_limit_and_as_the_worst() {
    let mut window = Window::with_trace(WORDS);
    window.drag(PointerButton::Primary, [window.point("SysTick", 11_000); 2]);
    window.click("Longest");
    assert_eq!(window.selected_start(), Some(30_000));
    window.press(Key::Comma);
    window.click("Find runs");
    window.wait_until(|window| window.shows("3 runs, the worst first"));
    window.type_into("Longer than", "2000cy");
    window.wait_until(|window| window.shows("1 run, the worst first"));
    window.click("2,500 cy | at 30,000 cy");
    assert_eq!(window.selected_start(), Some(30_000));
}

#[test]
fn the_event_table_filters_and_follows_the_selection() {
    let mut window = Window::with_recording();
    window.click_containing("max of planner");
    let start = window.selected_start().unwrap();
    window.open_tab("Data", "Events");
    let instant = Scale::Seconds(Hz(100_000_000)).instant(Cycles(start));
    assert!(window.shows(&format!("{instant} | planner | begin")));
    window.type_into("Filter events", "Telemetry beg");
    window.wait_until(|window| window.shows("100 of 12,"));
    window.click_containing("| telemetry | begin");
    assert!(
        matches!(window.view().selection, Some(Selection::Run(_)))
            && window.shows("Software task on SPI1")
    );
    assert!(window.selected_start() != Some(start));
}

#[test]
fn a_budget_that_is_set_in_the_window_lists_its_violations_and_can_be_saved() {
    let mut window = Window::with_trace(WORDS);
    window.open_tab("Checks", "Budgets");
    window.click("Add a budget");
    window.type_into("Limit", "2100cy");
    window.wait_until(|window| window.shows("Broken") && window.shows("1 violation"));
    window.click_containing("execution 2,500 cy | SysTick");
    assert!(window.shows("Breaks max_execution"));

    let path = window.folder.path().join("budgets.ron");
    window.send(AnalysisMessage::SaveBudgets(path.clone()));
    let looser = std::fs::read_to_string(path).unwrap().replace("2100", "2500");
    window.drop_file(window.file("looser.ron", looser.as_bytes()));
    window.wait_until(|window| window.shows("Cannot tell") && window.shows("0 violations"));
    window.type_into("Accept unobserved", "10%");
    assert!(window.shows("Held"));
}

#[test]
fn two_traces_are_compared_with_each_sides_confidence() {
    let mut window = Window::with_trace(WORDS);
    let old =
        window.file("old.bin", &itm("=0@100 >15@10000 <15@12000 =0@12010 >30@13000 <30@13100"));

    window.send(AnalysisMessage::LoadBaseline(old));
    window.wait_until(|window| window.shows("Old: old.bin"));
    window.click("All figures");
    assert!(
        ["high confidence", "partial confidence", "+25.0%", "IRQ 14", "absent"]
            .iter()
            .all(|text| window.shows(text))
    );
}
