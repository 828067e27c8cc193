//! A number together with how well it is known. Every face prints its figures through this.

use swoscope_decoder::Cycles;

use super::Bounds;
use crate::base::text::percent;
use crate::base::units::Scale;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Figure<T> {
    Exact(T),
    /// The truth lies from the first to the second, both included.
    Between(T, T),
    AtLeast(T),
    /// An estimate from samples, and how far off it is at most, 19 times in 20. It limits nothing.
    Sampled(T, T),
    Unknown,
}

/// A part of a whole, from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) struct Share(pub(crate) f64);

impl Share {
    pub(crate) const ALL: Self = Self(1.0);

    /// `whole` must not be zero.
    pub(crate) fn of(part: Cycles, whole: Cycles) -> Self {
        Self((part.0 as f64 / whole.0 as f64).min(1.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wording {
    /// "at least 5 µs"
    Words,
    /// "≥ 5 µs", where there is little room.
    Signs,
}

impl<T: Copy + Default + PartialOrd> Figure<T> {
    pub(crate) fn between(least: T, most: T) -> Self {
        if least < most { Self::Between(least, most) } else { Self::Exact(least) }
    }

    /// At least nothing is unknown, and must not look like zero.
    pub(crate) fn at_least(least: T) -> Self {
        if least == T::default() { Self::Unknown } else { Self::AtLeast(least) }
    }

    /// What was counted, where more `may_be_missing`.
    pub(crate) fn seen(value: T, may_be_missing: bool) -> Self {
        if may_be_missing { Self::at_least(value) } else { Self::Exact(value) }
    }

    pub(crate) fn least(self) -> T {
        match self {
            Self::Exact(least) | Self::Between(least, _) | Self::AtLeast(least) => least,
            Self::Sampled(..) | Self::Unknown => T::default(),
        }
    }

    /// What to sort it by, or to draw for it.
    pub(crate) fn size(self) -> T {
        if let Self::Sampled(value, _) = self { value } else { self.least() }
    }

    /// `None` if nothing limits it.
    pub(crate) fn most(self) -> Option<T> {
        match self {
            Self::Exact(most) | Self::Between(_, most) => Some(most),
            Self::AtLeast(_) | Self::Sampled(..) | Self::Unknown => None,
        }
    }

    /// Bounds that `write` cannot tell apart are written once.
    pub(crate) fn text(self, wording: Wording, write: impl Fn(T) -> String) -> String {
        let (at_least, at_most) = match wording {
            Wording::Words => ("at least", "at most"),
            Wording::Signs => ("≥", "≤"),
        };
        match self {
            Self::Exact(value) => write(value),
            Self::Between(least, most) if least == T::default() => {
                format!("{at_most} {}", write(most))
            }
            Self::Between(least, most) => {
                let [least, most] = [least, most].map(write);
                if least == most { most } else { format!("{least} to {most}") }
            }
            Self::AtLeast(least) => format!("{at_least} {}", write(least)),
            Self::Sampled(value, error) => format!("{} ± {}", write(value), write(error)),
            Self::Unknown => "unknown".into(),
        }
    }
}

impl Figure<Cycles> {
    pub(crate) fn length(self, wording: Wording, scale: Scale) -> String {
        self.text(wording, |cycles| scale.length(cycles))
    }
}

impl Figure<Share> {
    /// A bound that is too near none or all to be written is widened to that.
    pub(crate) fn percent(self, wording: Wording) -> String {
        const HALF_A_DIGIT: f64 = 0.000_05;
        let least = if self.least().0 < HALF_A_DIGIT { Share(0.0) } else { self.least() };
        let written = match self.most() {
            _ if matches!(self, Self::Sampled(..)) => self,
            Some(most) if most.0 - self.least().0 < HALF_A_DIGIT => Self::Exact(most),
            Some(most) if most.0 <= 1.0 - HALF_A_DIGIT => Self::between(least, most),
            _ => Self::at_least(least),
        };
        written.text(wording, |share| percent(share.0))
    }
}

impl From<Bounds> for Figure<Cycles> {
    fn from(Bounds { least, most }: Bounds) -> Self {
        if most == Cycles::MAX { Self::at_least(least) } else { Self::between(least, most) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_says_how_well_it_is_known() {
        let text = |least, most, wording| {
            Figure::from(Bounds { least: Cycles(least), most: Cycles(most) })
                .length(wording, Scale::Cycles)
        };
        assert_eq!(text(0, 0, Wording::Words), "0 cy");
        assert_eq!(text(5, 9, Wording::Words), "5 cy to 9 cy");
        assert_eq!(text(0, 9, Wording::Words), "at most 9 cy");
        assert_eq!(text(5, u64::MAX, Wording::Words), "at least 5 cy");
        assert_eq!(text(5, u64::MAX, Wording::Signs), "≥ 5 cy");
        assert_eq!(text(0, u64::MAX, Wording::Signs), "unknown");
        let narrow = Figure::between(Share(0.020_001), Share(0.020_002));
        assert_eq!(narrow.percent(Wording::Signs), "2.00%");
        let percent =
            |least, most| Figure::between(Share(least), Share(most)).percent(Wording::Signs);
        assert_eq!(percent(1e-6, 0.0002), "≤ 0.02%");
        assert_eq!(percent(0.5, 0.999_999), "≥ 50.00%");
        assert_eq!(percent(1e-6, 0.999_999), "unknown");
    }
}
