//! File dialogs, which must not hold up drawing.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, TryRecvError};
use eframe::egui::Context;
use rfd::{AsyncFileDialog, FileHandle};

use super::message::Message;

/// rfd reports a dialog that could not be shown as cancelled, but nobody cancels this fast.
const QUICKEST_CANCEL: Duration = Duration::from_millis(300);
const NO_DIALOG: &str = "No file dialog could be shown: install xdg-desktop-portal or zenity. \
                         Dropping a file on the window, and the command line, work without.";

#[derive(Default)]
pub(super) struct Dialogs {
    answer: Option<Receiver<Message>>,
}

impl Dialogs {
    pub(super) fn open_file(&mut self, ctx: &Context, title: &str, then: fn(PathBuf) -> Message) {
        self.ask(ctx, || AsyncFileDialog::new().set_title(title).pick_file(), then);
    }

    fn ask<F: Future<Output = Option<FileHandle>> + Send + 'static>(
        &mut self,
        ctx: &Context,
        show: impl FnOnce() -> F,
        then: fn(PathBuf) -> Message,
    ) {
        if self.answer.is_some() {
            return;
        }
        // Some platforms need the dialog to be made on the window's thread.
        let (dialog, ctx) = (show(), ctx.clone());
        let (sender, receiver) = crossbeam_channel::bounded(1);
        self.answer = Some(receiver);
        std::thread::spawn(move || {
            let shown = Instant::now();
            let answer = match pollster::block_on(dialog) {
                Some(file) => Some(then(file.path().into())),
                None => {
                    (shown.elapsed() < QUICKEST_CANCEL).then(|| Message::Notify(NO_DIALOG.into()))
                }
            };
            answer.map(|answer| sender.send(answer));
            drop(sender);
            ctx.request_repaint();
        });
    }

    pub(super) fn take_answer(&mut self) -> Option<Message> {
        let answer = self.answer.as_ref()?.try_recv();
        if answer != Err(TryRecvError::Empty) {
            self.answer = None;
        }
        answer.ok()
    }
}
