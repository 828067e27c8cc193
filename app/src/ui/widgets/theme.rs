//! The named colours and fonts, and egui's style made from them.

use std::sync::Arc;

use eframe::egui::{
    Color32, Context, CornerRadius, FontData, FontDefinitions, FontFamily, FontId, Margin, Shadow,
    Stroke, Style, TextStyle, Theme, Ui, vec2,
};

use crate::analysis::Confidence;
use crate::analysis::budgets::Verdict;
use crate::model::{TaskId, TaskKind, Tasks, series_color, task_color};

pub(crate) const ROW_HEIGHT: f32 = 20.0;
pub(crate) const SMALL: FontId = FontId::proportional(11.0);
pub(crate) const CODE: FontId = FontId::monospace(12.0);
pub(crate) const BODY: FontId = FontId::proportional(12.5);

pub(crate) fn bold(size: f32) -> FontId {
    FontId::new(size, FontFamily::Name("bold".into()))
}

pub(crate) struct Palette {
    /// The three surfaces, from the timeline's ground up to buttons.
    pub(crate) canvas: Color32,
    pub(crate) panel: Color32,
    pub(crate) raised: Color32,
    pub(crate) line: Color32,
    /// The three levels of text.
    pub(crate) strong: Color32,
    pub(crate) text: Color32,
    pub(crate) faint: Color32,
    pub(crate) accent: Color32,
    pub(crate) good: Color32,
    pub(crate) warning: Color32,
    /// Kept for faults and broken budgets.
    pub(crate) fault: Color32,
    thread: Color32,
}

const fn rgb(hex: u32) -> Color32 {
    Color32::from_rgb((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

const DARK: Palette = Palette {
    canvas: rgb(0x0e1014),
    panel: rgb(0x16191f),
    raised: rgb(0x252a33),
    line: rgb(0x272c35),
    strong: rgb(0xf1f3f6),
    text: rgb(0xc3c9d3),
    faint: rgb(0x868f9e),
    accent: rgb(0x5b8dfa),
    good: rgb(0x45c496),
    warning: rgb(0xe8b339),
    fault: rgb(0xf4605f),
    thread: rgb(0x3a414e),
};

const LIGHT: Palette = Palette {
    canvas: rgb(0xffffff),
    panel: rgb(0xf5f6f8),
    raised: rgb(0xe4e7ec),
    line: rgb(0xdde1e7),
    strong: rgb(0x12151a),
    text: rgb(0x343b47),
    faint: rgb(0x677080),
    accent: rgb(0x2563eb),
    good: rgb(0x0b8560),
    warning: rgb(0x9c6500),
    fault: rgb(0xd52b2b),
    thread: rgb(0xc9cfd9),
};

pub(crate) fn series(index: usize) -> Color32 {
    rgb(series_color(index))
}

/// A dispatcher whose tasks have tracks of their own shows only its overhead.
const DISPATCHER: Color32 = rgb(0x97a1b2);

/// Text on a task's colour.
pub(crate) const INK: Color32 = rgb(0x0e1014);

impl Palette {
    pub(crate) fn of(ui: &Ui) -> &'static Self {
        if ui.visuals().dark_mode { &DARK } else { &LIGHT }
    }

    pub(crate) fn task(&self, tasks: &Tasks, id: TaskId) -> Color32 {
        match &tasks[id] {
            task if task.kind.is_background() => self.thread,
            task if let Some(host) = task.host
                && task.kind == TaskKind::Wait =>
            {
                self.task(tasks, host)
                    .lerp_to_gamma(self.panel, if task.mutex.is_some() { 0.35 } else { 0.6 })
            }
            task if let Some(host) = task.host
                && task.kind.is_region() =>
            {
                self.task(tasks, host).lerp_to_gamma(Color32::WHITE, 0.4)
            }
            task if task.kind == TaskKind::Dispatcher
                && task.interrupt.as_ref() == Some(&task.name)
                && tasks.ids().any(|other| tasks[other].host == Some(id)) =>
            {
                DISPATCHER
            }
            task if task.is_fault => self.fault,
            _ => rgb(task_color(tasks, id)),
        }
    }

    pub(crate) fn verdict(&self, verdict: Verdict) -> Color32 {
        match verdict {
            Verdict::Held => self.good,
            Verdict::Unsure => self.warning,
            Verdict::Broken => self.fault,
        }
    }

    pub(crate) fn confidence(&self, confidence: Confidence) -> Color32 {
        match confidence {
            Confidence::High => self.good,
            Confidence::Partial => self.warning,
            Confidence::Low => self.fault,
        }
    }
}

pub(crate) fn install(ctx: &Context) {
    let mut fonts = FontDefinitions::default();
    let fallbacks = fonts.families[&FontFamily::Proportional].clone();
    let faces: [(_, _, &[u8]); 2] = [
        (
            "regular",
            FontFamily::Proportional,
            include_bytes!("../../../assets/fonts/Inter-Regular.otf"),
        ),
        ("bold", bold(0.0).family, include_bytes!("../../../assets/fonts/Inter-SemiBold.otf")),
    ];
    for (name, family, bytes) in faces {
        fonts.font_data.insert(name.into(), Arc::new(FontData::from_static(bytes)));
        fonts.families.insert(family, [&[name.into()], &fallbacks[..]].concat());
    }
    ctx.set_fonts(fonts);
    ctx.style_mut_of(Theme::Dark, |style| apply(style, &DARK));
    ctx.style_mut_of(Theme::Light, |style| apply(style, &LIGHT));
}

fn apply(style: &mut Style, palette: &Palette) {
    style.text_styles = [
        (TextStyle::Small, SMALL),
        (TextStyle::Body, BODY),
        (TextStyle::Button, BODY),
        (TextStyle::Heading, bold(15.0)),
        (TextStyle::Monospace, FontId::monospace(12.0)),
    ]
    .into();
    style.interaction.selectable_labels = false;
    style.interaction.tooltip_delay = 0.3;

    let spacing = &mut style.spacing;
    spacing.item_spacing = vec2(8.0, 4.0);
    spacing.button_padding = vec2(9.0, 3.0);
    spacing.interact_size = vec2(20.0, ROW_HEIGHT);
    spacing.menu_margin = Margin::same(10);
    spacing.window_margin = Margin::same(16);
    spacing.tooltip_width = 380.0;

    let visuals = &mut style.visuals;
    let shadow =
        Shadow { offset: [0, 6], blur: 22, spread: 0, color: Color32::from_black_alpha(70) };
    visuals.window_shadow = shadow;
    visuals.popup_shadow = shadow;
    visuals.panel_fill = palette.panel;
    visuals.window_fill = palette.panel;
    visuals.window_stroke = Stroke::new(1.0, palette.line);
    visuals.window_corner_radius = CornerRadius::same(10);
    visuals.menu_corner_radius = CornerRadius::same(8);
    visuals.extreme_bg_color = palette.canvas;
    visuals.faint_bg_color = palette.raised.gamma_multiply(0.4);
    visuals.weak_text_color = Some(palette.faint);
    visuals.hyperlink_color = palette.accent;
    visuals.warn_fg_color = palette.warning;
    visuals.error_fg_color = palette.fault;
    visuals.selection.bg_fill = palette.accent.gamma_multiply(0.3);
    visuals.selection.stroke = Stroke::new(1.0, palette.strong);

    let lifted = |amount| palette.raised.lerp_to_gamma(palette.faint, amount);
    let widgets = &mut visuals.widgets;
    for (widget, fill, text) in [
        (&mut widgets.noninteractive, palette.panel, palette.text),
        (&mut widgets.inactive, palette.raised, palette.text),
        (&mut widgets.hovered, lifted(0.18), palette.strong),
        (&mut widgets.active, lifted(0.35), palette.strong),
        (&mut widgets.open, lifted(0.18), palette.strong),
    ] {
        widget.bg_fill = fill;
        widget.weak_bg_fill = fill;
        widget.bg_stroke = Stroke::NONE;
        widget.fg_stroke = Stroke::new(1.0, text);
        widget.corner_radius = CornerRadius::same(5);
        widget.expansion = 0.0;
    }
    widgets.noninteractive.bg_stroke = Stroke::new(1.0, palette.line);
}
