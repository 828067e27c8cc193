//! One quantity of one task, run by run, in a size that can be plotted.

use swoscope_decoder::Cycles;

use super::{Distribution, Grid, TaskStatistics, Witness};
use crate::timeline::{Metric, Span, Store, TaskId, TaskKind};

const SCATTER_COLUMNS: usize = 1500;
const HISTOGRAM_BINS: u64 = 48;

/// A metric, or the lateness that is inferred from a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quantity {
    Of(Metric),
    Lateness,
}

impl Quantity {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Metric::ALL.into_iter().map(Self::Of).chain([Self::Lateness])
    }

    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Of(metric) => metric.label(),
            Self::Lateness => "Lateness (inferred)",
        }
    }

    /// A span or a lock is not released by anything, and thread mode has no runs.
    pub(crate) fn applies_to(self, kind: TaskKind) -> bool {
        kind.is_task()
            || (kind.is_region()
                && !matches!(self, Self::Lateness | Self::Of(Metric::Latency | Metric::Response)))
    }

    pub(crate) fn distribution(self, task: &TaskStatistics) -> Distribution {
        match self {
            Self::Of(metric) => task.distribution(metric).clone(),
            Self::Lateness => task.lateness().unwrap_or_default().distribution,
        }
    }

    /// The values that its statistics are made of, in order.
    pub(crate) fn each(
        self,
        store: &Store,
        task: TaskId,
        range: Span,
        mut emit: impl FnMut(Witness),
    ) {
        let Self::Of(metric) = self else { return Grid::replay(store, task, range, &mut emit) };
        store.each_run(task, range, |_, run, past| {
            run.value(metric, past)
                .into_iter()
                .for_each(|value| emit(Witness { value, at: run.span.start }));
        });
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Bin {
    pub(crate) count: u64,
    pub(crate) largest: Option<Witness>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Series {
    /// Every run, or where they are too many the least and the greatest of each short time.
    pub(crate) points: Vec<Witness>,
    pub(crate) bins: Vec<Bin>,
    pub(crate) min: Cycles,
    pub(crate) bin_width: Cycles,
}

impl Series {
    pub(crate) fn of(store: &Store, task: TaskId, quantity: Quantity, range: Span) -> Self {
        let mut columns = vec![None::<(Witness, Witness)>; SCATTER_COLUMNS];
        let (width, mut first) = (range.len().0 / SCATTER_COLUMNS as u64 + 1, Vec::new());
        quantity.each(store, task, range, |point| {
            let (least, greatest) = columns[((point.at - range.start).0 / width) as usize]
                .get_or_insert((point, point));
            (*least, *greatest) = (point.min(*least), point.max(*greatest));
            first.extend(Some(point).filter(|_| first.len() <= 2 * SCATTER_COLUMNS));
        });
        let extremes =
            columns.into_iter().flatten().flat_map(|(least, greatest)| [least, greatest]);
        let points = if first.len() <= 2 * SCATTER_COLUMNS { first } else { extremes.collect() };
        let values = || points.iter().map(|point| point.value);
        let (Some(min), Some(max)) = (values().min(), values().max()) else {
            return Self::default();
        };

        let bin_width = (max - min).0 / HISTOGRAM_BINS + 1;
        let mut bins = vec![Bin::default(); ((max - min).0 / bin_width) as usize + 1];
        quantity.each(store, task, range, |point| {
            let bin = &mut bins[((point.value - min).0 / bin_width) as usize];
            (bin.count, bin.largest) = (bin.count + 1, bin.largest.max(Some(point)));
        });
        Self { points, bins, min, bin_width: Cycles(bin_width) }
    }
}
