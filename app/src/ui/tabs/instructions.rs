//! The windows, the call frames of one, and its instructions beside their source lines.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use eframe::egui::{Ui, UiBuilder};
use swoscope_decoder::etm::{Contradiction, Frame, Walk, Window};
use swoscope_decoder::firmware::Flow;

use super::shared::{EtmHeading, Shared, Tab};
use crate::analysis::{Disassembly, why_no_windows};
use crate::base::text::{counted, escape_controls, file_name, grouped};
use crate::session::{Trace, find_source, instruction_count, read_source};
use crate::storage::Pages;
use crate::ui::scene::{Outbox, Scene};
use crate::ui::widgets::{self, ListRow, LongList, long_list};

const WINDOWS_WIDTH: f32 = 205.0;
const STEP_COLUMNS: [(f32, &str); 4] =
    [(90.0, "Address"), (225.0, "Instruction"), (105.0, "Line"), (0.0, "Source")];
const DEEPEST_INDENT: usize = 12;

struct WalkedWindow {
    window: Arc<Window>,
    code: Arc<Disassembly>,
    walk: Result<Walk, Contradiction>,
    /// The frames' places, callers first.
    order: Vec<usize>,
}

#[derive(Default)]
pub(super) struct InstructionsTab {
    window: usize,
    frame: Option<usize>,
    walked: Option<WalkedWindow>,
    /// The lines of each source file. One that was not found has none.
    sources: HashMap<String, Vec<String>>,
    window_list: LongList,
    frame_list: LongList,
    step_list: LongList,
}

impl Tab for InstructionsTab {
    fn title(&self) -> &'static str {
        "Instructions"
    }

    fn is_offered(&self, scene: Scene<'_>) -> bool {
        EtmHeading::applies_to(scene)
    }

    fn is_first_for(&self, trace: &Trace<Pages>) -> bool {
        let traces_function = trace.link.is_some() && trace.setup.function.is_some();
        traces_function || (trace.timeline().events == 0 && trace.windows.count() > 0)
    }

    fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, shared: Shared<'_>, out: &mut Outbox) {
        let study = shared.etm.show(ui, scene, out, |ui, _, _| {
            ui.weak("ETM gives order and not time: these have no place on the timeline.");
        });
        if why_no_windows(&scene.trace.windows).is_none() {
            let elf_path = scene.names.files.elf.as_deref().unwrap_or(Path::new(""));
            self.columns(ui, scene, study.map(|study| &study.code), elf_path);
        }
    }
}

impl InstructionsTab {
    fn columns(
        &mut self,
        ui: &mut Ui,
        scene: Scene<'_>,
        code: Option<&Arc<Disassembly>>,
        elf_path: &Path,
    ) {
        let all = ui.available_rect_before_wrap();
        let (left, rest) = all.split_left_right_at_x(all.left() + WINDOWS_WIDTH);
        let (middle, right) = rest.split_left_right_at_fraction(0.29);
        let mut column =
            |name: &str, rect| ui.new_child(UiBuilder::new().id_salt(name).max_rect(rect));
        let [mut left, mut middle, mut right, mut rest] =
            [("windows", left), ("frames", middle), ("steps", right), ("rest", rest)]
                .map(|(name, rect)| column(name, rect));
        self.windows(&mut left, scene);
        let Some((window, code)) = scene.trace.windows.get(self.window).zip(code) else { return };
        let is_current =
            |old: &WalkedWindow| Arc::ptr_eq(&old.window, window) && Arc::ptr_eq(&old.code, code);
        let walked = self.walked.take().filter(is_current).unwrap_or_else(|| {
            self.sources.clear();
            let walk = Walk::of(window, &code.program);
            let frames = walk.as_ref().map_or(&[][..], |walk| &walk.frames);
            let mut order: Vec<_> = (0..frames.len()).collect();
            order.sort_by_key(|&frame| (frames[frame].steps.start, frames[frame].depth));
            WalkedWindow { window: Arc::clone(window), code: Arc::clone(code), walk, order }
        });
        match &walked.walk {
            Ok(walk) => {
                self.frames(&mut middle, scene, walk, &walked);
                self.steps(&mut right, scene, walk, &walked, elf_path);
            }
            Err(why) => {
                let text = format!("This window was damaged on its way, or ran other code: {why}.");
                widgets::callout(&mut rest, scene.palette.warning, &text);
            }
        }
        self.walked = Some(walked);
    }

    fn windows(&mut self, ui: &mut Ui, scene: Scene<'_>) {
        let windows = &scene.trace.windows;
        let title = match windows.listed() as u64 {
            listed if listed == windows.count() => counted(listed, "window"),
            listed => format!("The first {} of {}", grouped(listed), grouped(windows.count())),
        };
        long_list::titles(ui, &[(0.0, &title)]);
        let clicked = self.window_list.show(ui, windows.listed(), |index| {
            let window = windows.get(index)?;
            let is_cut = !window.is_whole();
            let size = counted(instruction_count(window), "instruction");
            let cells = vec![
                (48.0, grouped(index as u64 + 1)),
                (0.0, if is_cut { size + ", cut" } else { size }),
            ];
            let color = is_cut.then_some(scene.palette.warning);
            Some(ListRow { cells, color, is_selected: index == self.window })
        });
        if let Some(window) = clicked {
            self.window = window;
            self.frame = None;
            self.frame_list.scroll_to(0);
            self.step_list.scroll_to(0);
        }
    }

    fn frames(&mut self, ui: &mut Ui, scene: Scene<'_>, walk: &Walk, walked: &WalkedWindow) {
        long_list::titles(ui, &[(0.0, "Calls")]);
        let clicked = self.frame_list.show(ui, walked.order.len(), |row| {
            let index = *walked.order.get(row)?;
            let frame = &walk.frames[index];
            let handler = frame.exception.and_then(|number| {
                let tasks = scene.trace.tasks();
                tasks.ids().find(|&id| tasks[id].exception == Some(number))
            });
            let cells = vec![(0.0, frame_label(frame, &walked.code))];
            let color = handler.map(|task| scene.color(task));
            Some(ListRow { cells, color, is_selected: self.frame == Some(index) })
        });
        if let Some(frame) = clicked.map(|row| walked.order[row]) {
            self.frame = Some(frame);
            self.step_list.scroll_to(walk.frames[frame].steps.start);
        }
    }

    fn steps(
        &mut self,
        ui: &mut Ui,
        scene: Scene<'_>,
        walk: &Walk,
        walked: &WalkedWindow,
        elf: &Path,
    ) {
        long_list::titles(ui, &STEP_COLUMNS);
        let code = &walked.code;
        let is_cut = walked.window.is_cut;
        let mut above = None;
        let clicked = self.step_list.show(ui, walk.steps.len() + usize::from(is_cut), |row| {
            let Some(step) = walk.steps.get(row) else {
                let cells = vec![(0.0, "Trace was lost here. What ran next is not known.".into())];
                return Some(ListRow {
                    cells,
                    color: Some(scene.palette.warning),
                    is_selected: false,
                });
            };
            let instruction = &code.program.instructions()[step.instruction];
            let remark = match (step.is_skipped, instruction.flow) {
                (false, _) => "",
                (true, Flow::Next) => "  (skipped)",
                (true, _) => "  (not taken)",
            };
            // A line is shown where it or a call begins, and at the top of the view.
            let line = code.line_of(step.instruction);
            let is_new = above.replace((line, step.frame)) != Some((line, step.frame));
            let line = if is_new { line } else { None };
            let source = line.and_then(|(file, line)| {
                let lines =
                    self.sources.entry(file.into()).or_insert_with(|| read_lines(file, elf));
                lines.get(line as usize - 1).cloned()
            });
            let cells = [
                instruction.address.to_string(),
                format!("{}{remark}", instruction.text),
                line.map(|(file, line)| format!("{}:{line}", file_name(file))).unwrap_or_default(),
                source.unwrap_or_default(),
            ];
            let cells = STEP_COLUMNS
                .iter()
                .zip(cells)
                .map(|(column, text)| (column.0, escape_controls(&text)));
            let color = step.is_skipped.then_some(scene.palette.faint);
            Some(ListRow {
                cells: cells.collect(),
                color,
                is_selected: self.frame == Some(step.frame),
            })
        });
        if let Some(step) = clicked.and_then(|row| walk.steps.get(row)) {
            self.frame = Some(step.frame);
            let row = walked.order.iter().position(|&frame| frame == step.frame);
            self.frame_list.scroll_to(row.unwrap_or(0));
        }
    }
}

fn frame_label(frame: &Frame, code: &Disassembly) -> String {
    let name = frame.function.map_or("no symbol", |index| &code.program.functions()[index].name);
    let ends = match (frame.is_entered, frame.is_left) {
        (true, true) => "",
        (true, false) => "  (ends later)",
        (false, true) => "  (began earlier)",
        (false, false) => "  (open at both ends)",
    };
    let exception = frame.exception.map(|number| format!(", exception {}", number.0));
    let indent = "  ".repeat(frame.depth.min(DEEPEST_INDENT));
    format!("{indent}{}{}{ends}", escape_controls(&short_name(name)), exception.unwrap_or_default())
}

/// The last part of a path that names something, and any closure in it.
fn short_name(path: &str) -> String {
    let mut depth = 0;
    let mut plain = path.replace("->", "").replace("::<", "<");
    plain.retain(|character| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        depth == 0 && character != '>'
    });
    let parts: Vec<_> = plain.split("::").collect();
    let named = parts.iter().rposition(|part| !part.starts_with('{') && !part.is_empty());
    named.map_or(path.into(), |named| parts[named..].join("::"))
}

fn read_lines(file: &str, elf: &Path) -> Vec<String> {
    let lines = find_source(file, elf).as_deref().map(read_source).unwrap_or_default();
    lines.iter().map(|line| line.trim().into()).collect()
}
