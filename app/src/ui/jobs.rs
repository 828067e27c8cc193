//! File dialogs and other slow work, which must not hold up drawing. Each ends in a message.

use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use eframe::egui::Context;
use rfd::{AsyncFileDialog, FileHandle};

use super::message::Message;

/// rfd reports a dialog that could not be shown as cancelled, but nobody cancels this fast.
const QUICKEST_CANCEL: Duration = Duration::from_millis(300);
const NO_DIALOG: &str = "No file dialog could be shown: install xdg-desktop-portal or zenity. \
                         Dropping a file on the window, and the command line, work without.";

pub(super) struct Jobs {
    sender: Sender<Message>,
    results: Receiver<Message>,
    dialog: Option<JoinHandle<()>>,
}

impl Default for Jobs {
    fn default() -> Self {
        let (sender, results) = crossbeam_channel::unbounded();
        Self { sender, results, dialog: None }
    }
}

impl Jobs {
    pub(super) fn spawn(
        &self,
        ctx: &Context,
        job: impl FnOnce() -> Option<Message> + Send + 'static,
    ) -> JoinHandle<()> {
        let (sender, ctx) = (self.sender.clone(), ctx.clone());
        std::thread::spawn(move || {
            if job().is_some_and(|message| sender.send(message).is_ok()) {
                ctx.request_repaint();
            }
        })
    }

    pub(super) fn results(&self) -> impl Iterator<Item = Message> {
        self.results.try_iter()
    }

    pub(super) fn ask_to_open(&mut self, ctx: &Context, title: &str, then: fn(PathBuf) -> Message) {
        self.ask(ctx, || AsyncFileDialog::new().set_title(title).pick_file(), then);
    }

    /// The dialog itself asks before it names a file that exists.
    pub(super) fn ask_to_save(
        &mut self,
        ctx: &Context,
        name: &str,
        then: impl FnOnce(PathBuf) -> Message + Send + 'static,
    ) {
        self.ask(ctx, || AsyncFileDialog::new().set_file_name(name).save_file(), then);
    }

    fn ask<F: Future<Output = Option<FileHandle>> + Send + 'static>(
        &mut self,
        ctx: &Context,
        show: impl FnOnce() -> F,
        then: impl FnOnce(PathBuf) -> Message + Send + 'static,
    ) {
        if self.dialog.as_ref().is_some_and(|dialog| !dialog.is_finished()) {
            return;
        }
        // Some platforms need the dialog to be made on the window's thread.
        let (dialog, shown) = (show(), Instant::now());
        self.dialog = Some(self.spawn(ctx, move || match pollster::block_on(dialog) {
            Some(file) => Some(then(file.path().into())),
            None => (shown.elapsed() < QUICKEST_CANCEL).then(|| Message::Notify(NO_DIALOG.into())),
        }));
    }
}
