//! The Instructions and Coverage tabs, and what they share.

mod coverage;
mod instructions;

use std::path::Path;
use std::sync::Arc;

use crate::base::jobs::Job;
use eframe::egui::{Key, Label, Popup, PopupCloseBehavior, ScrollArea, TextEdit, Ui};
use swoscope_capture::FirmwareMatch;
use swoscope_decoder::firmware::Firmware;

use super::Tab;
use crate::analysis::{Coverage, CoverageError, Disassembly, MISMATCH, why_no_windows};
use crate::base::text::{elided, escape_controls, sentence};
use crate::session::traced_function::{self, BANDWIDTH_WARNING};
use crate::ui::commands::Command;
use crate::ui::message::{Outbox, Scene, SourceMessage};
use crate::ui::names::Loaded;
use crate::ui::theme::ROW_HEIGHT;
use crate::ui::widgets;

/// The windows, followed through one ELF.
struct Study {
    firmware: Arc<Firmware>,
    code: Arc<Disassembly>,
    /// How much of the ETM's stream it is of.
    bytes: u64,
    coverage: Result<Coverage, CoverageError>,
}

#[derive(Default)]
pub(super) struct EtmTabs {
    study: Option<Study>,
    next: Option<Job<Option<Study>>>,
    search: String,
    instructions: instructions::InstructionsTab,
    coverage: coverage::CoverageTab,
}

/// Whether the two tabs have anything to offer.
pub(super) fn apply_to(scene: Scene<'_>) -> bool {
    scene.trace.windows.totals.version.is_some() || (scene.has_probe() && scene.trace.setup.has_etm)
}

impl EtmTabs {
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        tab: Tab,
        scene: Scene<'_>,
        names: &Loaded,
        out: &mut Outbox,
    ) {
        let firmware = names.firmware.as_ref().filter(|firmware| firmware.elf.is_some());
        self.refresh(scene, firmware);
        let why_none = why_no_windows(&scene.trace.windows);
        let problem = match &self.study {
            _ if firmware.is_none() => Some(
                "ETM says only which way each branch went. The instructions come from the firmware's ELF."
                    .into(),
            ),
            _ if scene.trace.setup.firmware == FirmwareMatch::Mismatch => Some(MISMATCH.into()),
            Some(Study { coverage: Err(why), .. }) => Some(sentence(&why.to_string())),
            _ => None,
        };
        let study = self.study.as_ref().filter(|_| problem.is_none());
        ui.horizontal_wrapped(|ui| {
            if let Some(Study { code, .. }) = self.study.as_ref().filter(|_| scene.has_probe()) {
                function_menu(ui, scene, code, &mut self.search, out);
            }
            if let Some(problem) = &problem {
                widgets::bind(ui.button("Load the ELF…"), Command::LoadNames, out);
                let color =
                    if firmware.is_some() { scene.palette.fault } else { scene.palette.text };
                ui.colored_label(color, problem);
            } else if study.is_none() {
                ui.weak("Disassembling…");
            } else if let Some(why) = why_none {
                ui.weak(sentence(if scene.has_probe() { "no window has come yet" } else { why }));
            } else if tab == Tab::Instructions {
                ui.weak("ETM gives order and not time: these have no place on the timeline.");
            } else if let Some(Study { coverage: Ok(coverage), .. }) = study {
                self.coverage.controls(ui, coverage, out);
            }
        });
        match (tab, study) {
            _ if why_none.is_some() => {}
            (Tab::Instructions, _) => {
                let elf_path = names.files.elf.as_deref().unwrap_or(Path::new(""));
                self.instructions.show(ui, scene, study.map(|study| &study.code), elf_path)
            }
            (_, Some(Study { coverage: Ok(coverage), .. })) => {
                self.coverage.show(ui, scene, coverage)
            }
            _ => {}
        }
    }

    /// Disassembling and walking can take seconds, so they have a thread of their own.
    fn refresh(&mut self, scene: Scene<'_>, firmware: Option<&Arc<Firmware>>) {
        // A job that has failed stays in its place, so that it is not tried in every frame.
        if let Some(Ok(study)) = self.next.as_ref().and_then(Job::poll) {
            self.study = study;
            self.next = None;
        }
        self.study.take_if(|study| firmware.is_none_or(|now| !Arc::ptr_eq(now, &study.firmware)));
        let windows = &scene.trace.windows;
        let bytes = windows.totals.bytes;
        let is_current = self.study.as_ref().is_some_and(|study| study.bytes == bytes);
        let Some(firmware) = firmware.filter(|_| !is_current && self.next.is_none()).cloned()
        else {
            return;
        };
        let code = self.study.as_ref().map(|study| Arc::clone(&study.code));
        let paths = windows.paths();
        self.next = Some(scene.runner.start("following the instructions", move |_| {
            let code = code.or_else(|| Some(Arc::new(Disassembly::of(firmware.elf.as_ref()?))))?;
            Some(Study { coverage: Coverage::of(&code, &paths), firmware, code, bytes })
        }));
    }
}

fn function_menu(
    ui: &mut Ui,
    scene: Scene<'_>,
    code: &Disassembly,
    search: &mut String,
    out: &mut Outbox,
) {
    let traced = scene.trace.setup.function.as_ref();
    let label = traced.map_or("Trace a function".into(), |traced| {
        format!("Tracing {}", escape_controls(traced.name.rsplit("::").next().unwrap_or_default()))
    });
    let button = ui.add(widgets::menu_button(&label));
    let menu = Popup::menu(&button);
    menu.close_behavior(PopupCloseBehavior::CloseOnClickOutside).show(|ui| {
        ui.set_width(440.0);
        ui.vertical(|ui| widgets::callout(ui, scene.palette.warning, BANDWIDTH_WARNING));
        ui.add(Label::new("Choosing starts a new capture. This one stays recorded.").wrap());
        let field = TextEdit::singleline(search).hint_text("Search").desired_width(f32::INFINITY);
        let field = ui.add(field).accessible_name("Search the functions");
        if ui.memory(|memory| memory.focused().is_none_or(|id| id == button.id)) {
            field.request_focus();
        }
        let mut choose = |ui: &mut Ui, function| {
            out.send(SourceMessage::TraceFunction(function));
            ui.close();
        };
        if traced.is_some() && ui.button("Stop tracing instructions").clicked() {
            choose(ui, None);
        }
        let (wanted, program) = (search.trim().to_lowercase(), &code.program);
        let found: Vec<_> = program
            .functions()
            .iter()
            .filter(|f| f.name.to_lowercase().contains(&wanted))
            .collect();
        if let [only] = found[..]
            && field.has_focus()
            && ui.input(|input| input.key_pressed(Key::Enter))
            && !wanted.is_empty()
        {
            choose(ui, Some(traced_function::of(program, only)));
        }
        ScrollArea::vertical().max_height(200.0).show_rows(
            ui,
            ROW_HEIGHT,
            found.len(),
            |ui, rows| {
                ui.style_mut().wrap_mode = Some(eframe::egui::TextWrapMode::Truncate);
                for function in &found[rows] {
                    if ui.button(escape_controls(&elided(&function.name, 60))).clicked() {
                        choose(ui, Some(traced_function::of(program, function)));
                    }
                }
                crate::ui::focus::reveal(ui);
            },
        );
    });
}
