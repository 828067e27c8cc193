//! The dialog that checks a probe and its board step by step.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use eframe::egui::{Context, Frame, Grid, Id, Label, Modal, RichText, ScrollArea, Ui};
use parking_lot::Mutex;
use swoscope_capture::{Checkup, CheckupStep, ProbeOptions, SimulatedBoard, StepOutcome, Workload};

use super::connect::card;
use crate::base::jobs::{Job, Runner, take_finished};
use crate::base::text::{escape_controls, sentence};
use crate::session::checkup::{self, ABOUT_THE_FILE};
use crate::ui::scene::{Command, Devices, Outbox, SourceChoice, SourceMessage, bind};
use crate::ui::widgets::{self, Palette, theme};

const WIDTH: f32 = 620.0;

#[derive(Default)]
pub(crate) struct DoctorDialog {
    /// The steps so far.
    steps: Arc<Mutex<Vec<CheckupStep>>>,
    is_simulated: bool,
    job: Option<Job<Checkup>>,
    checkup: Option<Checkup>,
    /// What became of the file, or of a checkup that crashed.
    news: Option<String>,
}

impl DoctorDialog {
    pub(crate) fn examining(options: ProbeOptions, runner: &Runner) -> Self {
        let steps = Arc::<Mutex<Vec<CheckupStep>>>::default();
        let is_simulated = options.board.is_some();
        let done = steps.clone();
        let job = runner.start("the checkup", move |task| {
            swoscope_capture::doctor(&options, |step| {
                done.lock().push(step.clone());
                task.wake_within(Duration::ZERO);
                if task.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })
        });
        Self { steps, is_simulated, job: Some(job), checkup: None, news: None }
    }

    pub(crate) fn checkup(&self) -> Option<&Checkup> {
        self.checkup.as_ref()
    }

    pub(crate) fn tell_saved(&mut self, path: &Path, written: std::io::Result<()>) {
        let name = escape_controls(&path.to_string_lossy());
        self.news = Some(match written {
            Ok(()) => format!("Saved as {name}."),
            Err(error) => format!("Cannot write {name}: {error}."),
        });
    }

    /// Returns whether it stays open.
    pub(crate) fn show(
        &mut self,
        ctx: &Context,
        devices: &Devices,
        is_capturing: bool,
        out: &mut Outbox,
    ) -> bool {
        match take_finished(&mut self.job) {
            Some(Ok(checkup)) => self.checkup = Some(checkup),
            Some(Err(failure)) => self.news = Some(sentence(&failure.to_string())),
            None => {}
        }
        let modal = Modal::new(Id::unique("doctor"))
            .frame(Frame::window(&ctx.global_style()).inner_margin(22));
        let response = modal.show(ctx, |ui| {
            ui.set_width(WIDTH);
            widgets::dialog_title(ui, "Check the probe and the board");
            if self.job.is_none() && self.steps.lock().is_empty() {
                offer(ui, devices, is_capturing, out);
            } else {
                self.results(ui, out);
            }
        });
        !response.should_close()
    }

    fn results(&mut self, ui: &mut Ui, out: &mut Outbox) {
        let palette = Palette::of(ui);
        if self.is_simulated {
            ui.horizontal(|ui| widgets::pill(ui, palette.accent, "Simulated"));
        }
        let height = ui.ctx().content_rect().height() - 220.0;
        ScrollArea::vertical().max_height(height).min_scrolled_height(height).show(ui, |ui| {
            Grid::new("steps").min_col_width(12.0).spacing([12.0, 8.0]).show(ui, |ui| {
                for step in self.steps.lock().iter() {
                    step_row(ui, step);
                }
            });
        });
        ui.add_space(12.0);
        ui.horizontal(|ui| {
            if self.job.is_some() {
                ui.spinner();
                ui.label("Checking…");
                return;
            }
            if self.checkup.is_some() {
                bind(
                    ui.add(widgets::primary_button(ui, "Save the file…")),
                    Command::SaveCheckup,
                    out,
                );
            }
            if ui.button("Check again…").clicked() {
                *self = Self::default();
            }
        });
        if self.job.is_none() {
            ui.weak(widgets::quoted(self.news.as_deref().unwrap_or(ABOUT_THE_FILE)));
        }
    }
}

impl Drop for DoctorDialog {
    /// The board is put back before anything else can have the probe, or the program ends.
    fn drop(&mut self) {
        if let Some(job) = self.job.take() {
            job.cancel_and_wait();
        }
    }
}

fn offer(ui: &mut Ui, devices: &Devices, is_capturing: bool, out: &mut Outbox) {
    ui.label(
        "This tries each step from the USB port to the SWO pin, with the choices of the Connect \
         dialog. It takes about five seconds, halts nothing, and puts everything back.",
    );
    if is_capturing {
        ui.colored_label(Palette::of(ui).warning, "It stops the capture, which is kept.");
    }
    ui.add_space(8.0);
    for probe in &devices.probes {
        if card(
            ui,
            &escape_controls(&probe.name),
            &escape_controls(&probe.selector),
            Some(("Check", true)),
        ) {
            out.send(SourceMessage::Examine(Some(SourceChoice::Probe(probe.selector.clone()))));
        }
    }
    if devices.probes.is_empty()
        && card(ui, "No probe is listed", "Plug one in, or find out why.", Some(("Check", true)))
    {
        out.send(SourceMessage::Examine(None));
    }
    if card(
        ui,
        SimulatedBoard::NAME,
        "To see what a healthy board looks like.",
        Some(("Check", false)),
    ) {
        out.send(SourceMessage::Examine(Some(SourceChoice::Simulated(Workload::Demo))));
    }
}

fn step_row(ui: &mut Ui, step: &CheckupStep) {
    let palette = Palette::of(ui);
    let (sign, color, text_color) = match step.outcome {
        StepOutcome::Passed => ("✓", palette.good, palette.text),
        StepOutcome::Failed => ("✗", palette.fault, palette.strong),
        StepOutcome::Skipped | StepOutcome::NotTried => ("–", palette.faint, palette.faint),
    };
    ui.colored_label(color, sign).on_hover_text(checkup::word(step.outcome));
    let name = sentence(step.name);
    ui.label(
        RichText::new(name.trim_end_matches('.').replace("Rtt", "RTT"))
            .font(theme::bold(13.0))
            .color(text_color),
    );
    let detail = RichText::new(widgets::quoted(&checkup::detail(step))).color(text_color);
    let label = ui.scope(|ui| {
        ui.set_width(WIDTH - 130.0);
        ui.add(Label::new(detail).wrap())
    });
    if !step.facts.is_empty() {
        label.inner.on_hover_ui(|ui| {
            for (name, value) in &step.facts {
                ui.label(escape_controls(&format!("{name}: {value}")));
            }
        });
    }
    ui.end_row();
}
