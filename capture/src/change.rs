//! What a capture does to a chip that its firmware can notice.

use serde::{Deserialize, Serialize};

/// A change that is made only where it is needed, and undone at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Change {
    /// An STM32's DBG_SLEEP.
    Sleep,
    /// Its DBG_STOP and DBG_STANDBY.
    Stop,
    /// The clock of its first DMA controller.
    DmaClock,
    /// The SWO pin, if firmware has left it as something else.
    SwoPin,
}

impl Change {
    /// Every kind.
    pub const ALL: &[Self] = &[Self::Sleep, Self::Stop, Self::DmaClock, Self::SwoPin];

    /// One word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sleep => "sleep",
            Self::Stop => "stop",
            Self::DmaClock => "dma",
            Self::SwoPin => "pin",
        }
    }

    /// What is done, as an order: "keep the clock running in sleep".
    pub fn action(self) -> &'static str {
        match self {
            Self::Sleep => "keep the clock running in sleep",
            Self::Stop => "keep clocks running in Stop and Standby",
            Self::DmaClock => "clock a DMA controller",
            Self::SwoPin => "take the SWO pin where it is parked",
        }
    }

    /// Why it is done, and what firmware can notice of it.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Sleep => {
                "Without it, a chip in WFI stops tracing and hardly answers. It draws more current."
            }
            Self::Stop => {
                "Without it, Stop or Standby ends the capture. With it, SysTick goes on waking the chip."
            }
            Self::DmaClock => {
                "Without it, memory can read as zero in WFI, so RTT is slow. It draws more current."
            }
            Self::SwoPin => {
                "Without it, an STM32 whose PB3 is analog sends nothing, nor does an nRF52. With it, the pin is driven."
            }
        }
    }
}
