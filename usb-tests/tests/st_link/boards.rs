//! What the tests expect of each board.

use swoscope_capture::Baud;
use swoscope_capture::stand_in::Nucleo;
use swoscope_decoder::Hz;

pub(crate) struct Board {
    pub(crate) nucleo: Nucleo,
    /// As `swoscope-with-st-link` takes it.
    pub(crate) name: &'static str,
    pub(crate) probe: &'static str,
    pub(crate) selector: &'static str,
    pub(crate) chip: &'static str,
    pub(crate) clock: Hz,
    /// The rates that its probe's receiver has, whichever of the faster modes it is in.
    pub(crate) rates: Vec<Baud>,
}

pub(crate) fn v2_1_f411() -> Board {
    Board {
        nucleo: Nucleo::F411re,
        name: "F411RE",
        probe: "STLink V2-1",
        selector: "0483:374b:0670FF000000000000000021",
        chip: "STM32F411",
        clock: Hz(100_000_000),
        // Up to 2 Mbaud.
        rates: (36..1000).map(|divisor| Baud(72_000_000 / divisor)).collect(),
    }
}

pub(crate) fn v3_u575() -> Board {
    Board {
        nucleo: Nucleo::U575zi,
        name: "U575ZI",
        probe: "STLink V3",
        selector: "0483:374e:003A00000000000000000003",
        chip: "STM32U5",
        clock: Hz(160_000_000),
        rates: (16..1000).map(|divisor| Baud(96_000_000 / divisor)).collect(),
    }
}

pub(crate) fn v3_h743() -> Board {
    Board {
        nucleo: Nucleo::H743zi,
        name: "H743ZI",
        chip: "STM32H74x/H75x",
        clock: Hz(120_000_000),
        ..v3_u575()
    }
}
