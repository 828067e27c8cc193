//! Cuts the start off a recording.

use std::fs::File;
use std::io;
use std::time::Duration;

use super::{Entry, Record, RecordingWriter};

/// Writes what came from a time on, as if the capture had begun then.
pub(super) struct Trimmer {
    writer: RecordingWriter<File>,
    from: Duration,
    setup: Option<Record>,
    is_setup_written: bool,
}

impl Trimmer {
    pub(super) fn new(writer: RecordingWriter<File>, from: Duration) -> Self {
        Self { writer, from, setup: None, is_setup_written: false }
    }

    pub(super) fn write(&mut self, mut entry: Entry) -> io::Result<()> {
        if let Record::Setup(setup) = &mut entry.record {
            setup.started_unix_ms =
                setup.started_unix_ms.map(|ms| ms + self.from.as_millis() as u64);
            self.is_setup_written &= self.setup.as_ref() == Some(&entry.record);
            self.setup = Some(entry.record);
        } else if let Some(host_time) = entry.host_time.checked_sub(self.from) {
            self.write_setup(host_time)?;
            self.writer.write(&Entry { host_time, ..entry })?;
        }
        Ok(())
    }

    fn write_setup(&mut self, host_time: Duration) -> io::Result<()> {
        if !self.is_setup_written
            && let Some(record) = self.setup.clone()
        {
            self.writer.write(&Entry { host_time, record })?;
        }
        self.is_setup_written = true;
        Ok(())
    }

    pub(super) fn close(&mut self) -> io::Result<&mut File> {
        self.write_setup(self.writer.host_time)?;
        self.writer.close()
    }
}
