//! File dialogs and other slow work, which must not hold up drawing. Each ends in a message.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rfd::{AsyncFileDialog, FileHandle};

use crate::base::jobs::{Job, JobFailed, Runner, take_finished};
use crate::base::text::sentence;
use crate::ui::scene::{Message, Outbox};

/// rfd reports a dialog that could not be shown as cancelled, but nobody cancels this fast.
const QUICKEST_CANCEL: Duration = Duration::from_millis(300);
const NO_DIALOG: &str = "No file dialog could be shown: install xdg-desktop-portal or zenity. \
                         Dropping a file on the window, and the command line, work without.";

pub(super) struct Jobs {
    runner: Runner,
    running: Vec<Job<Message>>,
    /// There is one at a time. It ends in no message when it is cancelled.
    dialog: Option<Job<Option<Message>>>,
}

impl Jobs {
    pub(super) fn new(runner: Runner) -> Self {
        Self { runner, running: Vec::new(), dialog: None }
    }

    pub(super) fn start(
        &mut self,
        name: &'static str,
        work: impl FnOnce() -> Message + Send + 'static,
    ) {
        self.running.push(self.runner.start(name, |_| work()));
    }

    /// Sends the messages of the jobs that have ended.
    pub(super) fn send_results(&mut self, out: &mut Outbox) {
        let tell = |failure: JobFailed| Message::Notify(sentence(&failure.to_string()));
        for job in std::mem::take(&mut self.running) {
            match job.poll() {
                Some(result) => out.send(result.unwrap_or_else(tell)),
                None => self.running.push(job),
            }
        }
        match take_finished(&mut self.dialog) {
            Some(Ok(Some(message))) => out.send(message),
            Some(Err(failure)) => out.send(tell(failure)),
            Some(Ok(None)) | None => {}
        }
    }

    pub(super) fn ask_to_open(&mut self, title: &str, then: fn(PathBuf) -> Message) {
        self.ask(|| AsyncFileDialog::new().set_title(title).pick_file(), then);
    }

    /// The dialog itself asks before it names a file that exists.
    pub(super) fn ask_to_save(
        &mut self,
        name: &str,
        then: impl FnOnce(PathBuf) -> Message + Send + 'static,
    ) {
        self.ask(|| AsyncFileDialog::new().set_file_name(name).save_file(), then);
    }

    fn ask<F: Future<Output = Option<FileHandle>> + Send + 'static>(
        &mut self,
        show: impl FnOnce() -> F,
        then: impl FnOnce(PathBuf) -> Message + Send + 'static,
    ) {
        if self.dialog.is_some() {
            return;
        }
        // Some platforms need the dialog to be made on the window's thread.
        let dialog = show();
        let shown = Instant::now();
        self.dialog =
            Some(self.runner.start("the file dialog", move |_| match pollster::block_on(dialog) {
                Some(file) => Some(then(file.path().into())),
                None if shown.elapsed() < QUICKEST_CANCEL => {
                    Some(Message::Notify(NO_DIALOG.into()))
                }
                None => None,
            }));
    }
}
