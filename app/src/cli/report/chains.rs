//! A report's chains.

use serde_json::{Value, json};

use crate::analysis::Figures;
use crate::analysis::chains::{Chain, Instance, Leg};
use crate::base::text::grouped;
use crate::cli::table::{Block, Table, or_dash};
use crate::model::{Figure, Wording};
use crate::session::Trace;
use crate::storage::Pages;

const MAX_NAMED_PARTS: usize = 3;

/// A chain, and the legs of its worst instance.
pub(super) struct ExplainedChain {
    pub(super) chain: Chain,
    legs: Vec<Leg>,
}

impl ExplainedChain {
    pub(super) fn all(trace: &mut Trace<Pages>) -> Vec<Self> {
        let chains: Vec<_> =
            trace.chains.iter().filter(|chain| chain.problem.is_none()).cloned().collect();
        let explained = |chain: Chain| Self {
            legs: chain.worst.as_ref().map(|worst| trace.legs_of(worst)).unwrap_or_default(),
            chain,
        };
        chains.into_iter().map(explained).collect()
    }
}

pub(super) fn figures(chains: &[ExplainedChain], trace: &Trace<impl Sized>) -> Block {
    let scale = trace.scale();
    let mut table = Table::new(
        [&["Chain", "Instances", "Bounded", "Unknown", "Unfinished"], &Figures::NAMES[..]].concat(),
        1,
    );
    for ExplainedChain { chain, .. } in chains {
        let counts =
            [chain.latency.count(), chain.bounded(), chain.unknown, chain.unfinished.count()]
                .map(grouped);
        let mut figures = chain.latency.figures().map_or([const { None }; 5], |it| {
            it.in_order().map(|cycles| Some(scale.length(cycles)))
        });
        figures[4] = chain.longest().map(|longest| longest.length(Wording::Words, scale));
        table.row([chain.name.to_string()].into_iter().chain(counts).chain(figures.map(or_dash)));
    }
    Block::Table(table)
}

/// Step by step.
pub(super) fn worst(
    ExplainedChain { chain, legs }: &ExplainedChain,
    trace: &Trace<impl Sized>,
) -> Vec<Block> {
    let Some(Instance { span, latency, .. }) = &chain.worst else { return Vec::new() };
    let scale = trace.scale();
    let length = Figure::from(*latency).length(Wording::Words, scale);
    let stamped = if latency.exact().is_some() {
        ""
    } else {
        " A loss or a late timestamp can hide an earlier step than these."
    };
    let heading = format!(
        "The worst of {} took {length}, from {}.{stamped}",
        chain.name,
        scale.instant(span.start)
    );
    let mut table = Table::new(["Step", "In which", "Took"], 2);
    for leg in legs {
        let parts = leg.telling_parts().iter().take(MAX_NAMED_PARTS);
        let parts: Vec<_> = parts
            .map(|part| format!("{} {}", part.label(trace.tasks()), scale.length(part.cycles)))
            .collect();
        table.row([leg.label.clone(), parts.join(", "), leg.length.length(Wording::Words, scale)]);
    }
    vec![Block::Remark(heading), Block::Table(table)]
}

pub(super) fn json(ExplainedChain { chain, legs }: &ExplainedChain) -> Value {
    let worst = chain.worst.as_ref().map(|worst| {
        let steps: Vec<_> = legs.iter().map(|leg| json!({ "label": leg.label, "start_cycles": leg.span.start, "end_cycles": leg.span.end })).collect();
        let most = Figure::from(worst.latency).most();
        json!({ "at_cycles": worst.span.start, "at_least_cycles": worst.latency.least, "at_most_cycles": most, "steps": steps })
    });
    json!({
        "name": chain.name.as_given(), "instances": chain.latency.count(), "bounded_instances": chain.bounded(),
        "unknown_instances": chain.unknown, "unfinished_instances": chain.unfinished.count(),
        "latency_cycles": chain.latency.figures(), "worst": worst,
    })
}
