//! The ranked list of what is wrong, at the top of the inspector.

use eframe::egui::{
    Align2, Color32, CursorIcon, Label, Response, RichText, Role, Sense, Shape, Ui, UiBuilder,
    WidgetInfo, vec2,
};

use crate::analysis::{Finding, FindingKind};
use crate::ui::scene::{Outbox, Scene, ViewMessage};
use crate::ui::widgets::{self, ROW_HEIGHT, theme};

/// Beside a selection, each takes one line, unless it is the one that is being looked at.
pub(super) fn show(ui: &mut Ui, scene: Scene<'_>, is_compact: bool, out: &mut Outbox) {
    if scene.findings.is_empty() && !is_compact {
        ui.weak(if scene.trace.is_finished() {
            "None. Nothing in this trace stands out."
        } else {
            "None so far."
        });
    }
    for (index, finding) in scene.findings.iter().enumerate() {
        let is_current = finding.worst.is_some() && finding.worst == scene.view.case;
        let ground = ui.painter().add(Shape::Noop);
        let sense = if finding.worst.is_some() { Sense::click() } else { Sense::hover() };
        let builder =
            UiBuilder::new().scope_id(ui.scope_id().with(("finding", index))).sense(sense);
        let is_brief = is_compact && !is_current;
        let response = ui
            .scope_builder(builder, |ui| {
                if is_brief { line(ui, scene, finding) } else { card(ui, scene, finding) }
            })
            .response;
        response.widget_info(|| {
            WidgetInfo::labeled(
                Role::Link,
                true,
                format!("{}: {}", finding.kind.label(), finding.text),
            )
        });
        let response = if is_brief { response.on_hover_text(&finding.text) } else { response };
        if is_current || (finding.worst.is_some() && (response.hovered() || response.has_focus())) {
            let rect = response.rect.expand2(vec2(6.0, 2.0));
            ui.painter().set(ground, Shape::rect_filled(rect, 5.0, scene.palette.raised));
        }
        go_there(response, finding, out);
    }
}

fn go_there(response: Response, finding: &Finding, out: &mut Outbox) {
    if let Some(case) = finding.worst
        && response.on_hover_cursor(CursorIcon::PointingHand).clicked()
    {
        out.send(ViewMessage::GoToCase(case));
    }
}

fn color(scene: Scene<'_>, kind: FindingKind) -> Color32 {
    if kind.is_failure() { scene.palette.fault } else { scene.palette.warning }
}

fn card(ui: &mut Ui, scene: Scene<'_>, finding: &Finding) {
    ui.take_available_width();
    ui.style_mut().interaction.selectable_labels = false;
    ui.spacing_mut().item_spacing.y = 1.0;
    ui.add_space(2.0);
    ui.label(
        RichText::new(finding.kind.label())
            .font(theme::bold(11.5))
            .color(color(scene, finding.kind)),
    );
    ui.add(Label::new(&finding.text).wrap());
    ui.add_space(2.0);
}

fn line(ui: &mut Ui, scene: Scene<'_>, finding: &Finding) {
    let (_, rect) =
        ui.allocate_space(vec2(ui.available_width(), ROW_HEIGHT - ui.spacing().item_spacing.y));
    let kind = ui.painter().text(
        rect.left_center(),
        Align2::LEFT_CENTER,
        finding.kind.label(),
        theme::bold(11.5),
        color(scene, finding.kind),
    );
    let rest = rect.with_min_x(kind.right() + 6.0).x_range();
    widgets::paint_label(
        ui.painter(),
        rest,
        rect.center().y,
        &finding.text,
        theme::BODY,
        scene.palette.faint,
    );
}
