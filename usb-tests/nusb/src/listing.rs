//! What can be learnt about a device without opening it.

use std::sync::Arc;
use std::{fmt, iter};

use crate::bus::{self, Attachment, Permission};
use crate::descriptors::{INTERFACE_NUMBER, VENDOR_SPECIFIC};
use crate::{Device, Error};

pub fn list_devices() -> Result<impl Iterator<Item = DeviceInfo>, Error> {
    Ok(bus::plugged().into_iter().map(DeviceInfo))
}

#[derive(Clone)]
pub struct DeviceInfo(Arc<Attachment>);

impl DeviceInfo {
    pub fn vendor_id(&self) -> u16 {
        self.0.description.vendor_id
    }

    pub fn product_id(&self) -> u16 {
        self.0.description.product_id
    }

    /// 1.00, in binary-coded decimal.
    pub fn device_version(&self) -> u16 {
        0x0100
    }

    pub fn product_string(&self) -> Option<&str> {
        Some(self.0.description.product)
    }

    pub fn serial_number(&self) -> Option<&str> {
        Some(self.0.description.serial_number)
    }

    pub fn busnum(&self) -> u8 {
        bus::BUS_NUMBER
    }

    pub fn device_address(&self) -> u8 {
        self.0.address
    }

    pub fn interfaces(&self) -> impl Iterator<Item = &InterfaceInfo> {
        iter::once(&InterfaceInfo)
    }

    pub fn open(&self) -> Result<Device, Error> {
        if !self.0.is_plugged() {
            return Err(Error::Disconnected);
        }
        match self.0.permission {
            Permission::Granted => Ok(Device(self.0.clone())),
            Permission::Denied => Err(Error::PermissionDenied),
        }
    }
}

impl fmt::Debug for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.description.fmt(f)
    }
}

#[derive(Debug)]
pub struct InterfaceInfo;

impl InterfaceInfo {
    pub fn interface_number(&self) -> u8 {
        INTERFACE_NUMBER
    }

    pub fn interface_string(&self) -> Option<&str> {
        None
    }

    pub fn class(&self) -> u8 {
        VENDOR_SPECIFIC
    }

    pub fn subclass(&self) -> u8 {
        VENDOR_SPECIFIC
    }
}
