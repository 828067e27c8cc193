//! Sources that only deliver bytes: TCP servers and serial adapters. Something else has set the
//! target up.

use std::io::{self, ErrorKind, Read};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use crate::file::read_some;
use crate::live::Feed;
use crate::recording::Record;
use crate::{Baud, Diagnosis, Error, Setup};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// Bytes are passed on this often, and a request to stop is seen as soon.
const BATCH_INTERVAL: Duration = Duration::from_millis(40);
const SILENCE: Duration = Duration::from_secs(2);

/// The serial ports that the system knows of.
pub fn serial_ports() -> Vec<String> {
    let ports = serialport::available_ports().unwrap_or_default().into_iter();
    // Linux lists dozens of legacy ports that have nothing behind them.
    ports.map(|port| port.port_name).filter(|name| !name.contains("ttyS")).collect()
}

pub(crate) fn tcp(address: &str, feed: &mut Feed<'_>) -> Result<(), Error> {
    let connect = || {
        let misspelt = |error: io::Error| match error.kind() {
            ErrorKind::InvalidInput => {
                io::Error::other("write it as HOST:PORT, such as localhost:3443")
            }
            _ => error,
        };
        let mut result = Err(io::Error::other("the name has no address"));
        for candidate in address.to_socket_addrs().map_err(misspelt)? {
            result = result.or_else(|_| TcpStream::connect_timeout(&candidate, CONNECT_TIMEOUT));
        }
        result.and_then(|stream| stream.set_read_timeout(Some(BATCH_INTERVAL)).map(|()| stream))
    };
    let stream = connect().map_err(|cause| Error::Connect { name: address.into(), cause })?;
    drain(stream, address, None, feed)
}

pub(crate) fn serial(device: &str, baud: Baud, feed: &mut Feed<'_>) -> Result<(), Error> {
    let port = serialport::new(device, baud.0).timeout(BATCH_INTERVAL).open();
    let port = port.map_err(|error| Error::Connect { name: device.into(), cause: error.into() })?;
    drain(port, device, Some(baud), feed)
}

fn drain(
    mut stream: impl Read,
    name: &str,
    baud: Option<Baud>,
    feed: &mut Feed<'_>,
) -> Result<(), Error> {
    feed.set_up(Setup { source: Some(name.into()), baud, ..Setup::default() });
    let (mut buffer, mut batch) = (vec![0; 1 << 16], Vec::new());
    let (mut last_byte, mut last_batch) = (feed.clock.now(), feed.clock.now());
    loop {
        let end = match read_some(&mut stream, &mut buffer) {
            Ok(0) => Some(Ok(())),
            Ok(len) => {
                batch.extend_from_slice(&buffer[..len]);
                last_byte = feed.clock.now();
                None
            }
            Err(error) if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::WouldBlock) => {
                None
            }
            Err(cause) => Some(Err(Error::Disconnected { name: name.into(), cause })),
        };
        let (end, now) = (end.or(feed.should_stop().then_some(Ok(()))), feed.clock.now());
        let is_due =
            end.is_some() || now >= last_batch + BATCH_INTERVAL || batch.len() >= buffer.len();
        if is_due && !batch.is_empty() {
            feed.send(Record::Bytes(std::mem::take(&mut batch)));
            last_batch = now;
        }
        if let Some(result) = end {
            return result;
        }
        feed.heartbeat((now > last_byte + SILENCE).then_some(&Diagnosis::Silent));
    }
}
