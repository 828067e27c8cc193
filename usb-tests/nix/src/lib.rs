//! On Linux, probe-rs lists a probe as forbidden unless `access(2)` allows its node under
//! `/dev/bus/usb`. A modelled device has no node, so this asks the stand-in bus instead.

pub mod unistd {
    use std::io;
    use std::ops::BitOr;

    /// The bus allows either everything or nothing, so the flags carry no value.
    #[derive(Clone, Copy, Debug)]
    pub struct AccessFlags;

    impl AccessFlags {
        pub const R_OK: Self = Self;
        pub const W_OK: Self = Self;
    }

    impl BitOr for AccessFlags {
        type Output = Self;

        fn bitor(self, _: Self) -> Self {
            self
        }
    }

    pub fn access(path: &str, _: AccessFlags) -> io::Result<()> {
        if nusb::bus::may_open(path) { Ok(()) } else { Err(io::ErrorKind::PermissionDenied.into()) }
    }
}
