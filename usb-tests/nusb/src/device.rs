//! An open device, and the claim on its interface.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::bus::{Attachment, EndpointAddress};
use crate::descriptors::{ConfigurationDescriptor, INTERFACE_NUMBER, InterfaceDescriptor};
use crate::transfer::{ControlOut, TransferError};
use crate::{ActiveConfigurationError, Endpoint, Error};

#[derive(Clone)]
pub struct Device(pub(crate) Arc<Attachment>);

impl Device {
    pub fn configurations(&self) -> impl Iterator<Item = ConfigurationDescriptor<'_>> {
        iter::once(ConfigurationDescriptor(&self.0.description))
    }

    pub fn active_configuration(
        &self,
    ) -> Result<ConfigurationDescriptor<'_>, ActiveConfigurationError> {
        Ok(ConfigurationDescriptor(&self.0.description))
    }

    pub fn set_configuration(&self, _: u8) -> Result<(), Error> {
        Err(Error::NotModelled)
    }

    pub fn reset(&self) -> Result<(), Error> {
        Err(if self.0.is_plugged() { Error::NotModelled } else { Error::Disconnected })
    }

    /// As on Linux, any number of programs may open a device, and one may claim its interface.
    pub fn claim_interface(&self, number: u8) -> Result<Interface, Error> {
        if !self.0.is_plugged() {
            return Err(Error::Disconnected);
        }
        if number != INTERFACE_NUMBER {
            return Err(Error::NotFound);
        }
        if self.0.is_claimed.swap(true, Ordering::SeqCst) {
            return Err(Error::Busy);
        }
        Ok(Interface(Arc::new(Claim(self.0.clone()))))
    }

    pub fn detach_and_claim_interface(&self, number: u8) -> Result<Interface, Error> {
        self.claim_interface(number)
    }
}

struct Claim(Arc<Attachment>);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.is_claimed.store(false, Ordering::SeqCst);
    }
}

/// The claim lasts until the last clone and the last endpoint have been dropped.
#[derive(Clone)]
pub struct Interface(Arc<Claim>);

impl Interface {
    pub fn interface_number(&self) -> u8 {
        INTERFACE_NUMBER
    }

    pub fn descriptor(&self) -> Option<InterfaceDescriptor<'_>> {
        Some(InterfaceDescriptor(&self.attachment().description))
    }

    pub fn set_alt_setting(&self, _: u8) -> Result<(), Error> {
        Err(Error::NotModelled)
    }

    pub fn control_out(&self, _: ControlOut<'_>, _: Duration) -> Result<(), TransferError> {
        Err(TransferError::Stall)
    }

    pub fn endpoint<Type, Way>(&self, address: u8) -> Result<Endpoint<Type, Way>, Error> {
        let address = EndpointAddress(address);
        if !self.attachment().description.endpoints.contains(&address) {
            return Err(Error::NotFound);
        }
        Ok(Endpoint::new(self.clone(), address))
    }

    pub(crate) fn attachment(&self) -> &Attachment {
        &self.0.0
    }
}
