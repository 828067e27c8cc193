//! The files behind the Budgets, Compare and Coverage tabs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use eframe::egui::Context;
use swoscope_capture::{Capture, Input, Overrides};

use super::app::App;
use super::message::Message;
use super::tabs::Tab;
use crate::analysis::Side;
use crate::analysis::budgets::Budgets;
use crate::files;
use crate::text::sentence;
use crate::trace::Trace;

#[derive(Clone, Debug)]
pub(super) enum AnalysisMessage {
    LoadBudgets(PathBuf),
    SaveBudgets(PathBuf),
    LoadBaseline(PathBuf),
    Baseline(Arc<Side>),
    AskToSaveLcov(String),
    SaveLcov(PathBuf, String),
}

/// Whether a dropped file is meant as budgets, however wrongly it is written.
pub(super) fn is_budget_file(path: &Path) -> bool {
    let is_it = |text: String| {
        !text.contains('\0')
            && text.contains("tasks")
            && ["max_", "min_"].iter().any(|key| text.contains(key))
    };
    path.is_file() && files::read_small(path).is_ok_and(is_it)
}

impl App {
    pub(super) fn apply_analysis(&mut self, ctx: &Context, message: AnalysisMessage) {
        match message {
            AnalysisMessage::LoadBudgets(path) => {
                match files::read_small(&path)
                    .map_err(|error| error.to_string())
                    .and_then(|text| Budgets::parse(&text))
                {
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
                let text = self.tabs.budgets.budgets.to_ron();
                // What is saved has to open again.
                let unlined = |problem: String| {
                    problem.split_once(": ").map_or(problem.clone(), |(_, rest)| rest.into())
                };
                match Budgets::parse(&text)
                    .map_err(unlined)
                    .and_then(|_| std::fs::write(&path, text).map_err(|e| e.to_string()))
                {
                    Ok(()) => self.tell_saved(&path),
                    Err(problem) => {
                        self.notify(sentence(&format!("cannot save the budgets: {problem}")))
                    }
                }
            }
            AnalysisMessage::LoadBaseline(path) => {
                let mut overrides = Overrides::default();
                overrides.clock = self.settings.clock_for(&path);
                self.jobs.spawn(ctx, move || {
                    let (name, mut trace) = (
                        path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                        Trace::<()>::default(),
                    );
                    Some(
                        match Capture::open(Input::File(path), overrides)
                            .try_for_each(|update| trace.apply(update))
                        {
                            Ok(()) => {
                                AnalysisMessage::Baseline(Arc::new(Side::of(name, &trace))).into()
                            }
                            Err(error) => Message::Notify(sentence(&error.to_string())),
                        },
                    )
                });
            }
            AnalysisMessage::AskToSaveLcov(text) => {
                self.jobs.ask_to_save(ctx, "lcov.info", |path| {
                    AnalysisMessage::SaveLcov(path, text).into()
                })
            }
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
