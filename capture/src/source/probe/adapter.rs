//! A serial adapter that receives SWO in the probe's place.
//!
//! A thread of its own reads it, since at 12 Mbaud the system's buffer lasts a few milliseconds.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use serialport::SerialPort;

use crate::io::read_some;
use crate::recording::Record;
use crate::{Baud, Diagnosis};

/// How soon the reader sees that it is no longer wanted.
const READ_TIMEOUT: Duration = Duration::from_millis(20);

type Chunk = io::Result<Vec<u8>>;

pub(super) struct Adapter {
    pub(super) device: String,
    port: Box<dyn SerialPort>,
    chunks: Receiver<Chunk>,
    is_closed: Arc<AtomicBool>,
    reader: Option<JoinHandle<()>>,
}

impl Adapter {
    pub(super) fn open(device: &str) -> Result<Self, Diagnosis> {
        let open = || -> io::Result<Self> {
            let port = serialport::new(device, 115_200).timeout(READ_TIMEOUT).open()?;
            let (sender, chunks) = crossbeam_channel::unbounded();
            let is_closed = Arc::<AtomicBool>::default();
            let reader = std::thread::Builder::new().name("serial adapter".into()).spawn({
                let (port, is_closed) = (port.try_clone()?, is_closed.clone());
                move || read(port, &sender, &is_closed)
            })?;
            Ok(Self { device: device.into(), port, chunks, is_closed, reader: Some(reader) })
        };
        open().map_err(|error| failed(device, &error))
    }

    /// Forgets what has come so far.
    pub(super) fn listen(&mut self, baud: Baud) -> Result<(), Diagnosis> {
        self.port.set_baud_rate(baud.0).map_err(|error| failed(&self.device, &error.into()))?;
        self.take(&mut Vec::new())
    }

    pub(super) fn take(&mut self, records: &mut Vec<Record>) -> Result<(), Diagnosis> {
        for chunk in self.chunks.try_iter() {
            records.push(Record::Bytes(chunk.map_err(|error| failed(&self.device, &error))?));
        }
        Ok(())
    }
}

impl Drop for Adapter {
    /// Waits for the reader, so that the device can be opened again at once.
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::Relaxed);
        let _ = self.reader.take().map(JoinHandle::join);
    }
}

fn read(mut port: Box<dyn SerialPort>, chunks: &Sender<Chunk>, is_closed: &AtomicBool) {
    let mut buffer = vec![0; 1 << 16];
    while !is_closed.load(Ordering::Relaxed) {
        let chunk = match read_some(&mut port, &mut buffer) {
            Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
            Ok(len) => Ok(buffer[..len].to_vec()),
            Err(error) if error.kind() == ErrorKind::TimedOut => continue,
            Err(error) => Err(error),
        };
        let has_failed = chunk.is_err();
        let _ = chunks.send(chunk);
        if has_failed {
            std::thread::sleep(READ_TIMEOUT);
        }
    }
}

fn failed(device: &str, error: &io::Error) -> Diagnosis {
    Diagnosis::AdapterFailed { device: device.into(), cause: error.to_string() }
}
