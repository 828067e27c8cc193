//! How the two ST-LINKs that are built into NUCLEOs differ.

use std::time::Duration;

use nusb::bus::{Description, EndpointAddress};

pub(super) const COMMAND_ENDPOINT: EndpointAddress = EndpointAddress(0x01);
pub(super) const REPLY_ENDPOINT: EndpointAddress = EndpointAddress(0x81);
pub(super) const SWO_ENDPOINT: EndpointAddress = EndpointAddress(0x82);

const VENDOR_ID: u16 = 0x0483;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Generation {
    V2_1,
    V3,
}

impl Generation {
    pub(crate) fn description(self) -> Description {
        let (product, serial_number) = match self {
            Self::V2_1 => ("STM32 STLink", "0670FF000000000000000021"),
            Self::V3 => ("STLINK-V3", "003A00000000000000000003"),
        };
        Description {
            vendor_id: VENDOR_ID,
            product_id: self.product_id(),
            product,
            serial_number,
            endpoints: vec![REPLY_ENDPOINT, COMMAND_ENDPOINT, SWO_ENDPOINT],
            packet_bytes: self.packet_bytes(),
        }
    }

    /// An estimate for a command and its reply.
    pub(super) fn command_time(self) -> Duration {
        match self {
            Self::V2_1 => Duration::from_micros(250),
            Self::V3 => Duration::from_micros(125),
        }
    }

    /// One transfer, where a command is two, and its packets' time on the cable.
    pub(super) fn swo_read_time(self, bytes: usize) -> Duration {
        // A full-speed frame holds 19 bulk packets, and a high-speed microframe 13.
        let packet_time = match self {
            Self::V2_1 => Duration::from_millis(1) / 19,
            Self::V3 => Duration::from_micros(125) / 13,
        };
        self.command_time() / 2 + packet_time * bytes.div_ceil(self.packet_bytes()) as u32
    }

    /// Four bits of hardware version, six of debug firmware and six of mass storage. A V3 gives
    /// the last two only in [`Self::extended_version`].
    pub(super) fn version(self) -> Vec<u8> {
        let packed: u16 = match self {
            Self::V2_1 => 2 << 12 | 37 << 6 | 26,
            Self::V3 => 3 << 12,
        };
        [packed.to_be_bytes(), VENDOR_ID.to_le_bytes(), self.product_id().to_le_bytes()].concat()
    }

    /// V3J7M2.
    pub(super) fn extended_version(self) -> Vec<u8> {
        let ids = [VENDOR_ID.to_le_bytes(), self.product_id().to_le_bytes()].concat();
        [vec![3, 0, 7, 2, 0, 0, 0, 0], ids].concat()
    }

    /// A V2-1 is a full-speed device, and a V3 a high-speed one.
    fn packet_bytes(self) -> usize {
        match self {
            Self::V2_1 => 64,
            Self::V3 => 512,
        }
    }

    fn product_id(self) -> u16 {
        match self {
            Self::V2_1 => 0x374b,
            Self::V3 => 0x374e,
        }
    }
}
