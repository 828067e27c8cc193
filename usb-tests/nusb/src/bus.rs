//! The side that tests see: one bus for the whole process, and what is plugged into it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};

use parking_lot::Mutex;

use crate::transfer::TransferError;

pub(crate) const BUS_NUMBER: u8 = 1;
/// USB addresses have seven bits, and 0 is for a device that has none yet.
const ADDRESSES: u8 = 127;

static PLUGGED: Mutex<Vec<Arc<Attachment>>> = Mutex::new(Vec::new());
static PLUG_COUNT: AtomicU8 = AtomicU8::new(0);

/// An endpoint's number, with bit 7 set if it sends to the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EndpointAddress(pub u8);

/// What answers a device's bulk transfers.
pub trait Peripheral: Send {
    fn receive(&mut self, endpoint: EndpointAddress, bytes: &[u8]) -> Result<(), TransferError>;

    /// With nothing to send it gives `None`, and the host's read times out.
    fn send(&mut self, endpoint: EndpointAddress, max_bytes: usize) -> Option<Vec<u8>>;
}

/// A device with one vendor-specific interface, all of whose endpoints are bulk.
#[derive(Clone, Debug)]
pub struct Description {
    pub vendor_id: u16,
    pub product_id: u16,
    pub product: &'static str,
    pub serial_number: &'static str,
    pub endpoints: Vec<EndpointAddress>,
    pub packet_bytes: usize,
}

/// Whether this user may open a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    Granted,
    Denied,
}

/// One stay of a device on the bus. Handles to it stay dead when the device is plugged in again.
pub(crate) struct Attachment {
    pub(crate) description: Description,
    pub(crate) permission: Permission,
    pub(crate) address: u8,
    pub(crate) is_claimed: AtomicBool,
    /// `None` once it has been unplugged.
    pub(crate) peripheral: Mutex<Option<Box<dyn Peripheral>>>,
}

impl Attachment {
    pub(crate) fn is_plugged(&self) -> bool {
        self.peripheral.lock().is_some()
    }
}

/// Dropping it unplugs the device.
#[must_use]
pub struct Plug(Arc<Attachment>);

impl Drop for Plug {
    fn drop(&mut self) {
        PLUGGED.lock().retain(|other| !Arc::ptr_eq(other, &self.0));
        *self.0.peripheral.lock() = None;
    }
}

pub fn plug(
    description: Description,
    permission: Permission,
    peripheral: impl Peripheral + 'static,
) -> Plug {
    let attachment = Arc::new(Attachment {
        description,
        permission,
        address: 1 + PLUG_COUNT.fetch_add(1, Ordering::Relaxed) % ADDRESSES,
        is_claimed: AtomicBool::new(false),
        peripheral: Mutex::new(Some(Box::new(peripheral))),
    });
    PLUGGED.lock().push(attachment.clone());
    Plug(attachment)
}

/// Whether `path` is the node that Linux would give a plugged device, and that may be opened.
pub fn may_open(path: &str) -> bool {
    plugged().iter().any(|device| {
        let node = format!("/dev/bus/usb/{BUS_NUMBER:03}/{:03}", device.address);
        node == path && device.permission == Permission::Granted
    })
}

pub(crate) fn plugged() -> Vec<Arc<Attachment>> {
    PLUGGED.lock().clone()
}
