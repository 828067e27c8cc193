//! How reading one packet can fail, in any protocol.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ParseError {
    /// The bytes end inside the packet.
    Incomplete,
    /// They are no packet, whatever follows.
    Invalid,
}
