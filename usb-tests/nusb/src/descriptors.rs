//! A [`Description`] as USB's descriptors: one configuration, with one interface, with one setting.

use std::iter;

use crate::bus::{Description, EndpointAddress};
use crate::transfer::Direction;

pub(crate) const INTERFACE_NUMBER: u8 = 0;
pub(crate) const VENDOR_SPECIFIC: u8 = 0xff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransferType {
    Bulk,
}

#[derive(Debug)]
pub struct ConfigurationDescriptor<'a>(pub(crate) &'a Description);

impl<'a> ConfigurationDescriptor<'a> {
    pub fn configuration_value(&self) -> u8 {
        1
    }

    pub fn interfaces(&self) -> iter::Once<InterfaceDescriptor<'a>> {
        iter::once(InterfaceDescriptor(self.0))
    }
}

/// Both an interface and its only setting.
#[derive(Clone, Copy, Debug)]
pub struct InterfaceDescriptor<'a>(pub(crate) &'a Description);

impl InterfaceDescriptor<'_> {
    pub fn interface_number(&self) -> u8 {
        INTERFACE_NUMBER
    }

    pub fn alt_settings(&self) -> iter::Once<Self> {
        iter::once(*self)
    }

    pub fn class(&self) -> u8 {
        VENDOR_SPECIFIC
    }

    pub fn subclass(&self) -> u8 {
        VENDOR_SPECIFIC
    }

    pub fn protocol(&self) -> u8 {
        VENDOR_SPECIFIC
    }

    pub fn num_endpoints(&self) -> usize {
        self.0.endpoints.len()
    }

    pub fn endpoints(&self) -> impl Iterator<Item = EndpointDescriptor> {
        let packet_bytes = self.0.packet_bytes;
        self.0.endpoints.iter().map(move |&address| EndpointDescriptor { address, packet_bytes })
    }
}

#[derive(Debug)]
pub struct EndpointDescriptor {
    address: EndpointAddress,
    packet_bytes: usize,
}

impl EndpointDescriptor {
    pub fn address(&self) -> u8 {
        self.address.0
    }

    pub fn direction(&self) -> Direction {
        Direction::of(self.address)
    }

    pub fn transfer_type(&self) -> TransferType {
        TransferType::Bulk
    }

    pub fn max_packet_size(&self) -> usize {
        self.packet_bytes
    }
}
