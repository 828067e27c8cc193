//! A stand-in for the part of nusb 0.2 that probe-rs uses. It never touches the system's USB: it
//! lists what has been plugged into [`bus`], and hands bulk transfers to it.
//!
//! Everything outside [`bus`] has the name and shape that probe-rs expects.

pub mod bus;
pub mod descriptors;
mod device;
mod endpoint;
mod error;
mod listing;
pub mod transfer;

pub use device::{Device, Interface};
pub use endpoint::Endpoint;
pub use error::{ActiveConfigurationError, Error};
pub use listing::{DeviceInfo, InterfaceInfo, list_devices};

/// nusb's calls can be awaited or waited for. These have finished by the time that they return.
pub trait MaybeFuture: Sized {
    fn wait(self) -> Self {
        self
    }
}

impl<T, E> MaybeFuture for Result<T, E> {}
