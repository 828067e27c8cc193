//! File dialogs and other slow work, which must not hold up drawing. Each ends in a message.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use eframe::egui::Context;
use rfd::{AsyncFileDialog, FileHandle};

use crate::base::jobs::{Job, JobFailed, Runner, take_finished};
use crate::base::text::sentence;
use crate::ui::panels::{PathPrompt, PromptState};
use crate::ui::scene::{Message, Outbox};

/// rfd reports a dialog that could not be shown as cancelled, but nobody cancels this fast.
const QUICKEST_CANCEL: Duration = Duration::from_millis(300);

type Then = Box<dyn FnOnce(PathBuf) -> Message>;

/// A question for a path, of which there is one at a time.
struct Question {
    /// The system's, until it has closed.
    dialog: Option<Job<PromptState>>,
    /// What takes its place if it cannot be shown.
    prompt: PathPrompt,
    then: Then,
}

pub(super) struct Jobs {
    runner: Runner,
    running: Vec<Job<Message>>,
    question: Option<Question>,
    has_dialogs: bool,
    /// Where a typed path starts from.
    pub(super) folder: PathBuf,
}

impl Jobs {
    pub(super) fn new(runner: Runner, has_dialogs: bool) -> Self {
        let folder = std::env::current_dir().unwrap_or_default();
        Self { runner, running: Vec::new(), question: None, has_dialogs, folder }
    }

    pub(super) fn is_prompting(&self) -> bool {
        self.question.as_ref().is_some_and(|question| question.dialog.is_none())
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
    }

    /// To be called in each frame.
    pub(super) fn follow_question(&mut self, ctx: &Context, out: &mut Outbox) {
        let Some(mut question) = self.question.take() else { return };
        let had_dialog = question.dialog.is_some();
        let state = match question.dialog {
            Some(_) => take_finished(&mut question.dialog)
                .and_then(Result::ok)
                .unwrap_or(PromptState::Open),
            None => question.prompt.show(ctx),
        };
        match state {
            PromptState::Open => {
                if had_dialog && question.dialog.is_none() {
                    ctx.request_repaint();
                }
                self.question = Some(question);
            }
            PromptState::Cancelled => {}
            PromptState::Chosen(path) => {
                self.folder = path.parent().map(Into::into).unwrap_or_default();
                out.send((question.then)(path));
            }
        }
    }

    pub(super) fn ask_to_open(&mut self, title: &str, then: fn(PathBuf) -> Message) {
        let prompt = PathPrompt::new(title, &self.folder.join(""), false);
        self.ask(|| AsyncFileDialog::new().set_title(title).pick_file(), prompt, Box::new(then));
    }

    /// The dialog itself asks before it names a file that exists.
    pub(super) fn ask_to_save(
        &mut self,
        name: &str,
        then: impl FnOnce(PathBuf) -> Message + 'static,
    ) {
        let prompt = PathPrompt::new("Save", &self.folder.join(name), true);
        self.ask(|| AsyncFileDialog::new().set_file_name(name).save_file(), prompt, Box::new(then));
    }

    fn ask<F: Future<Output = Option<FileHandle>> + Send + 'static>(
        &mut self,
        show: impl FnOnce() -> F,
        prompt: PathPrompt,
        then: Then,
    ) {
        if self.question.is_some() {
            return;
        }
        let dialog = self.has_dialogs.then(|| {
            // Some platforms need the dialog to be made on the window's thread.
            let dialog = show();
            let shown = Instant::now();
            self.runner.start("the file dialog", move |_| match pollster::block_on(dialog) {
                Some(file) => PromptState::Chosen(file.path().into()),
                None if shown.elapsed() < QUICKEST_CANCEL => PromptState::Open,
                None => PromptState::Cancelled,
            })
        });
        self.question = Some(Question { dialog, prompt, then });
    }
}
