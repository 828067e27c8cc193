//! The bar along the top: the source, its quality, and how times are shown.

mod menus;
mod quality;
mod source;

use eframe::egui::{Align, Button, Layout, Popup, RichText, TextEdit, Ui, UiBuilder};

use crate::base::text::sentence;
use crate::base::units::{Scale, optional, parse_clock};
use crate::session::LoadedFirmware;
use crate::ui::scene::{
    Command, Message, Outbox, Scene, Settings, SettingsMessage, SourceMessage, bind,
};
use crate::ui::widgets;

#[derive(Default)]
pub(crate) struct Toolbar {
    /// What is in the clock field while it is being edited.
    clock_draft: Option<String>,
    /// Of the group on the right. It is laid out from its left, so that Tab goes in reading order.
    right_width: f32,
}

impl Toolbar {
    pub(crate) fn show(
        &mut self,
        ui: &mut Ui,
        scene: Option<Scene<'_>>,
        is_capturing: bool,
        settings: &Settings,
        names: &LoadedFirmware,
        out: &mut Outbox,
    ) {
        ui.spacing_mut().interact_size.y = 26.0;
        let bar = ui.max_rect();
        let (left, right) = bar.split_left_right_at_x(bar.right() - self.right_width);
        let [mut left, mut right] = [("left", left), ("right", right)].map(|(id, rect)| {
            let builder = UiBuilder::new().scope_id(ui.scope_id().with(id)).max_rect(rect);
            ui.new_child(builder.layout(Layout::left_to_right(Align::Center)))
        });
        connect_buttons(&mut left, is_capturing, out);
        menus::file_menu(&mut left, settings, scene, out);
        menus::names_menu(&mut left, names, scene, out);
        if let Some(scene) = scene {
            left.add_space(8.0);
            source::show(&mut left, scene, out);
        }
        right.set_width_range(0.0..=bar.width());
        if let Some(scene) = scene
            && scene.scale != Scale::Events
        {
            self.units(&mut right, scene, out);
        }
        if widgets::is_roomy(ui) {
            Popup::menu(&right.add(widgets::quiet_button("Theme")))
                .show(|ui| menus::themes(ui, settings, out));
            bind(right.add(widgets::quiet_button("Help")), Command::Help, out);
        }
        let width = right.min_rect().width().ceil();
        if (std::mem::replace(&mut self.right_width, width) - width).abs() > 1.0 {
            ui.ctx().request_discard("the toolbar has moved");
        }
        ui.advance_cursor_after_rect(bar);
    }

    fn units(&mut self, ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
        let clock = scene.clock();
        let mut text =
            self.clock_draft.take().or(clock.map(|clock| clock.to_string())).unwrap_or_default();
        let parse = |text: &str| optional(text, parse_clock);
        let color = if parse(&text).is_ok() { scene.palette.strong } else { scene.palette.fault };
        let field = TextEdit::singleline(&mut text).hint_text("e.g. 84 MHz").text_color(color);
        let label = ui.weak("Clock");
        let field = ui.add(field.desired_width(92.0).margin([8, 4])).labelled_by(label.id);
        match parse(&text) {
            Ok(typed) if field.lost_focus() && typed != clock => {
                out.send(SourceMessage::SetClock(typed));
                out.send(SettingsMessage::PreferCycles(false));
            }
            Ok(_) if !field.has_focus() => {}
            Err(advice) if !field.has_focus() => {
                out.send(Message::Notify(sentence(&format!("{text:?} is no clock: {advice}"))))
            }
            _ => self.clock_draft = Some(text),
        }
        ui.scope(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            if ui.selectable_label(scene.scale == Scale::Cycles, "Cycles").clicked() {
                out.send(SettingsMessage::PreferCycles(true));
            }
            let time = ui.add_enabled(
                clock.is_some(),
                Button::selectable(scene.scale != Scale::Cycles, "Time"),
            );
            if time.on_disabled_hover_text("Type the core clock to see seconds").clicked() {
                out.send(SettingsMessage::PreferCycles(false));
            }
        });
    }
}

fn connect_buttons(ui: &mut Ui, is_capturing: bool, out: &mut Outbox) {
    let button =
        if is_capturing { Button::new("Stop") } else { widgets::primary_button(ui, "Connect") };
    bind(ui.add_sized([78.0, 26.0], button), Command::Connect, out);
    if !is_capturing {
        ui.add_space(-6.0);
        let more = ui.button(RichText::new("▼").size(7.0)).accessible_name("Choose a source");
        bind(more, Command::ChooseSource, out);
    }
}
