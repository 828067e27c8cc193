//! The files behind the Budgets, Compare and Coverage tabs.

use std::path::PathBuf;
use std::sync::Arc;

use swoscope_capture::{Input, Overrides};

use super::app::App;
use super::message::Message;
use super::tabs::Tab;
use crate::analysis::ComparedTrace;
use crate::base::text::sentence;
use crate::session::{Session, TimeRange, budget_files};

#[derive(Clone, Debug)]
pub(super) enum AnalysisMessage {
    LoadBudgets(PathBuf),
    SaveBudgets(PathBuf),
    LoadBaseline(PathBuf),
    Baseline(Arc<ComparedTrace>),
    AskToSaveLcov(String),
    SaveLcov(PathBuf, String),
}

impl App {
    pub(super) fn apply_analysis(&mut self, message: AnalysisMessage) {
        match message {
            AnalysisMessage::LoadBudgets(path) => {
                match budget_files::load(&path) {
                    Ok(mut budgets) => {
                        // Lines mean nothing once the budgets can be edited here.
                        budgets.list.iter_mut().for_each(|budget| budget.lines = None);
                        (self.tabs.budgets.budgets, self.tabs.current) = (budgets, Tab::Budgets);
                    }
                    Err(problem) => {
                        self.notify(sentence(&format!("cannot use {}: {problem}", path.display())))
                    }
                }
            }
            AnalysisMessage::SaveBudgets(path) => {
                match budget_files::save(&self.tabs.budgets.budgets, &path) {
                    Ok(()) => self.tell_saved(&path),
                    Err(problem) => {
                        self.notify(sentence(&format!("cannot save the budgets: {problem}")))
                    }
                }
            }
            AnalysisMessage::LoadBaseline(path) => {
                let mut overrides = Overrides::default();
                overrides.clock = self.settings.clock_for(&path);
                self.jobs.start("reading the old trace", move || {
                    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                    let session = Session::open(Input::File(path), overrides, ());
                    match session.read_to_end(TimeRange::default(), |_| {}) {
                        Ok(trace) => {
                            AnalysisMessage::Baseline(Arc::new(trace.to_compare(name))).into()
                        }
                        Err(error) => Message::Notify(sentence(&error.to_string())),
                    }
                });
            }
            AnalysisMessage::AskToSaveLcov(text) => self
                .jobs
                .ask_to_save("lcov.info", |path| AnalysisMessage::SaveLcov(path, text).into()),
            AnalysisMessage::SaveLcov(path, text) => match std::fs::write(&path, text) {
                Ok(()) => self.tell_saved(&path),
                Err(error) => {
                    self.notify(sentence(&format!("cannot write {}: {error}", path.display())))
                }
            },
            AnalysisMessage::Baseline(side) => {
                (self.tabs.compare.old, self.tabs.current) = (Some(side), Tab::Compare)
            }
        }
    }
}
