//! The baud rates that both the chip and the receiver can make.

use std::ops::RangeInclusive;
use std::time::Duration;

use swoscope_decoder::Hz;

use super::list::ProbeKind;
use super::registers::tpiu;
use crate::{Baud, Diagnosis};

/// How far apart the two ends of a UART may be.
pub(super) const UART_TOLERANCE: f64 = 0.03;
/// Half of that is left for the drift of the chip's oscillator.
const MATCH_TOLERANCE: f64 = UART_TOLERANCE / 2.0;
const MAX_DIVISOR: u64 = tpiu::ACPR_PRESCALER as u64 + 1;
/// Stepping down ends here: a slower link shows too little to be of use.
const SLOWEST: Baud = Baud(200_000);

/// What listens to the SWO pin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Receiver {
    Probe(ProbeKind),
    Adapter,
}

/// The clock of a UART, and what it can be divided by.
type Uart = (u32, RangeInclusive<u32>);

impl Receiver {
    /// The rates that are tried unasked.
    fn usual_rates(self) -> &'static [Uart] {
        match self {
            Self::Probe(ProbeKind::StLinkV2) => &[(72_000_000, 36..=65_535)],
            // These are valid in both of its faster modes (UM2448, 14.2).
            Self::Probe(ProbeKind::StLinkV3) => &[(96_000_000, 16..=65_535)],
            // They differ by model, and probe-rs does not pass on what they answer. A UART on any
            // usual crystal can make these.
            Self::Probe(ProbeKind::CmsisDap | ProbeKind::JLink) => &[(6_000_000, 3..=65_535)],
            // Those of an FT232H. A slower adapter is found out by the test pattern.
            Self::Adapter => &[(24_000_000, 2..=3), (96_000_000, 16..=65_535)],
        }
    }

    /// How long a byte can take from the pin to the host. An adapter gathers them first.
    pub(super) fn latency(self) -> Duration {
        Duration::from_millis(if self == Self::Adapter { 25 } else { 1 })
    }

    /// The most that it may be able to take.
    pub(super) fn fastest_by_hand(self) -> Baud {
        Baud(match self {
            Self::Probe(ProbeKind::StLinkV2) => 2_250_000,
            Self::Probe(ProbeKind::StLinkV3) => 24_000_000,
            Self::Probe(ProbeKind::CmsisDap | ProbeKind::JLink) | Self::Adapter => 12_000_000,
        })
    }

    fn own_rate_near(self, baud: Baud) -> Option<Baud> {
        let nearest = |(clock, divisors): &Uart| {
            let divisor = (f64::from(*clock) / f64::from(baud.0)).round() as u32;
            Baud(clock / divisor.clamp(*divisors.start(), *divisors.end()))
        };
        let mut rates = self.usual_rates().iter().map(nearest);
        rates.find(|&own| mismatch(baud, own) <= MATCH_TOLERANCE)
    }
}

fn mismatch(baud: Baud, other: Baud) -> f64 {
    (f64::from(baud.0) / f64::from(other.0) - 1.0).abs()
}

/// A baud rate that the chip can make, the divisor that makes it, and what to ask the receiver for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BaudSetting {
    pub(super) baud: Baud,
    pub(super) divisor: u32,
    pub(super) listen_at: Baud,
}

impl BaudSetting {
    fn divided(clock: Hz, divisor: u64) -> Self {
        let baud = Baud((clock.0 / divisor).clamp(1, u32::MAX.into()) as u32);
        Self { baud, divisor: divisor as u32, listen_at: baud }
    }

    /// The chip's rate that is nearest to `wanted`, whatever the receiver is known to take.
    pub(super) fn asked_for(clock: Hz, wanted: Baud) -> Result<Self, Diagnosis> {
        let divisor = (clock.0 as f64 / f64::from(wanted.0)).round() as u64;
        let rate = Self::divided(clock, divisor.clamp(1, MAX_DIVISOR));
        if mismatch(rate.baud, wanted) > UART_TOLERANCE {
            return Err(Diagnosis::ImpossibleBaud { baud: wanted.0, clock });
        }
        Ok(rate)
    }
}

/// The fastest rate that both ends can make, and then others, each about half of the one before.
pub(super) fn ladder(clock: Hz, receiver: Receiver) -> Vec<BaudSetting> {
    let mut ladder: Vec<BaudSetting> = Vec::new();
    for rate in (1..=MAX_DIVISOR).map(|divisor| BaudSetting::divided(clock, divisor)) {
        let Some(listen_at) = receiver.own_rate_near(rate.baud) else { continue };
        match ladder.last() {
            Some(_) if rate.baud < SLOWEST => break,
            Some(last) if listen_at.0 > last.listen_at.0 / 2 => {}
            _ => ladder.push(BaudSetting { listen_at, ..rate }),
        }
    }
    // The next divisor may come closer to the same rate of the receiver's.
    for rate in &mut ladder {
        let divisor = (clock.0 as f64 / f64::from(rate.listen_at.0)).round() as u64;
        let closest = BaudSetting::divided(clock, divisor.clamp(1, MAX_DIVISOR));
        *rate = BaudSetting { listen_at: rate.listen_at, ..closest };
    }
    ladder
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rates(megahertz: u64, receiver: Receiver) -> Vec<u32> {
        ladder(Hz(megahertz * 1_000_000), receiver).iter().map(|rate| rate.baud.0).collect()
    }

    #[test]
    fn a_v2_starts_at_two_megabaud_and_steps_down_by_halves() {
        for clock in [16, 84, 96, 100, 170, 180, 480] {
            let rates = rates(clock, Receiver::Probe(ProbeKind::StLinkV2));
            assert_eq!(rates, [2_000_000, 1_000_000, 500_000, 250_000], "{clock}");
        }
    }

    #[test]
    fn a_v3_gets_a_rate_that_its_uart_divides() {
        for clock in [4, 16, 32, 64, 100, 160, 170, 250, 275, 280, 400, 480, 550] {
            let chosen = f64::from(rates(clock, Receiver::Probe(ProbeKind::StLinkV3))[0]);
            let divisor = (96e6 / chosen).round();
            assert!(divisor >= 16.0 && (96e6 / divisor / chosen - 1.0).abs() <= 0.015, "{clock}");
            assert!(chosen >= 4e6, "{clock}: {chosen}");
        }
    }

    #[test]
    fn an_adapter_gets_twelve_megabaud_where_the_clock_allows() {
        let fastest = |clock| rates(clock, Receiver::Adapter)[0];
        assert_eq!(
            [72, 84, 180, 80, 100].map(fastest),
            [12_000_000, 12_000_000, 12_000_000, 8_000_000, 5_263_157]
        );
    }

    #[test]
    fn a_rate_that_cannot_be_made_is_refused() {
        let asked =
            |baud| BaudSetting::asked_for(Hz(100_000_000), Baud(baud)).map(|d| d.divisor).ok();
        assert_eq!(
            [115_200, 24_000_000, 400_000_000, 300, 0].map(asked),
            [Some(868), None, None, None, None]
        );
    }
}
