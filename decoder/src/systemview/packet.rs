//! One packet: an ID, a length from ID 24 on, a payload, and the time since the packet before.

/// What comes before the packet that starts a recording.
pub(super) const SYNC: &[u8] = &[0; 10];
const START: u32 = 10;
const FIRST_WITH_LENGTH: u32 = 24;
const FIRST_CALL: u32 = 32;
/// No recorder makes longer payloads, or has more IDs or interrupts.
const MAX_PAYLOAD_BYTES: u32 = 4096;
const MAX_ID: u32 = 1 << 14;
const MAX_INTERRUPT: u32 = 1 << 12;
const NAME_MARKER: u32 = 1;

/// A thread's handle, as the recorder has shortened it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ThreadId(pub(super) u32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Packet {
    Overflow { dropped: u32 },
    Enter { interrupt: u32 },
    Exit,
    Runs(ThreadId),
    Stops,
    Idles,
    Ready(ThreadId),
    Blocked(ThreadId),
    Ended(ThreadId),
    ThreadInfo { thread: ThreadId, priority: u32, name: Vec<u8> },
    Start,
    Stop,
    Ticks(u32),
    Microseconds(u64),
    Description(Vec<u8>),
    MarkBegan(u32),
    MarkEnded(u32),
    MarkName { mark: u32, name: Vec<u8> },
    Init { hertz: u32, ram_base: u32, id_shift: u32 },
    Print { format: Vec<u8>, level: u32, arguments: Vec<u32> },
    Call(u32),
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    Incomplete,
    Malformed,
}

/// Whether `bytes` begin as every recording does: a sync, a start, and the clock.
pub(super) fn is_start(bytes: &[u8]) -> bool {
    let Some(mut reader) = bytes.strip_prefix(SYNC).map(Reader) else { return false };
    matches!(reader.packet(), Ok((Packet::Start, _)))
        && matches!(reader.packet(), Ok((Packet::Init { .. }, _)))
}

/// The bytes that are left.
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl<'a> Reader<'a> {
    /// A packet, and the ticks since the one before.
    pub(super) fn packet(&mut self) -> Result<(Packet, u32), Flaw> {
        let id = self.number_below(MAX_ID)?;
        let packet = if id < FIRST_WITH_LENGTH {
            self.short_payload(id)?
        } else {
            let len = self.number_below(MAX_PAYLOAD_BYTES)?;
            Reader(self.bytes(len as usize)?).long_payload(id).map_err(|_| Flaw::Malformed)?
        };
        Ok((packet, self.number()?))
    }

    fn short_payload(&mut self, id: u32) -> Result<Packet, Flaw> {
        Ok(match id {
            1 => Packet::Overflow { dropped: self.number()? },
            2 => Packet::Enter { interrupt: self.number_below(MAX_INTERRUPT)? },
            3 | 18 => Packet::Exit,
            4 => Packet::Runs(self.thread()?),
            5 => Packet::Stops,
            6 => Packet::Ready(self.thread()?),
            7 => {
                let thread = self.thread()?;
                self.skip(1)?;
                Packet::Blocked(thread)
            }
            9 => Packet::ThreadInfo {
                thread: self.thread()?,
                priority: self.number()?,
                name: self.text()?,
            },
            START => Packet::Start,
            11 => Packet::Stop,
            12 => Packet::Ticks(self.number()?),
            13 => Packet::Microseconds(u64::from(self.number()?) | u64::from(self.number()?) << 32),
            14 => Packet::Description(self.text()?),
            15 => Packet::MarkBegan(self.number()?),
            16 => Packet::MarkEnded(self.number()?),
            17 => Packet::Idles,
            // A creation and a timer's start, a timer's end, a stack, a module, and a sample.
            8 | 19 => self.skip(1)?,
            20 => Packet::Other,
            21 => self.skip(4)?,
            22 => self.skip(2).and_then(|other| self.text().map(|_| other))?,
            23 => self.skip(2)?,
            _ => return Err(Flaw::Malformed),
        })
    }

    fn long_payload(&mut self, id: u32) -> Result<Packet, Flaw> {
        Ok(match id {
            24 => {
                let hertz = self.number()?;
                self.skip(1)?;
                Packet::Init { hertz, ram_base: self.number()?, id_shift: self.number_below(32)? }
            }
            26 => {
                let format = self.text()?;
                let level = self.number()?;
                let count = self.number().unwrap_or(0);
                let arguments = (0..count).map_while(|_| self.number().ok()).collect();
                Packet::Print { format, level, arguments }
            }
            29 => Packet::Ended(self.thread()?),
            31 if self.number()? == NAME_MARKER => {
                Packet::MarkName { mark: self.number()?, name: self.text()? }
            }
            FIRST_CALL.. => Packet::Call(id),
            _ => Packet::Other,
        })
    }

    fn skip(&mut self, numbers: usize) -> Result<Packet, Flaw> {
        for _ in 0..numbers {
            self.number()?;
        }
        Ok(Packet::Other)
    }

    fn thread(&mut self) -> Result<ThreadId, Flaw> {
        self.number().map(ThreadId)
    }

    fn bytes(&mut self, len: usize) -> Result<&'a [u8], Flaw> {
        self.0.split_off(..len).ok_or(Flaw::Incomplete)
    }

    /// Seven bits a byte, the lowest first.
    fn number(&mut self) -> Result<u32, Flaw> {
        let mut number = 0u64;
        for shift in (0..32).step_by(7) {
            let byte = self.bytes(1)?[0];
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return number.try_into().map_err(|_| Flaw::Malformed);
            }
        }
        Err(Flaw::Malformed)
    }

    fn number_below(&mut self, limit: u32) -> Result<u32, Flaw> {
        Some(self.number()?).filter(|&number| number < limit).ok_or(Flaw::Malformed)
    }

    fn text(&mut self) -> Result<Vec<u8>, Flaw> {
        let len = match self.bytes(1)?[0] {
            0xff => self.bytes(2).map(|len| u32::from(len[0]) << 8 | u32::from(len[1]))?,
            len => len.into(),
        };
        if len >= MAX_PAYLOAD_BYTES {
            return Err(Flaw::Malformed);
        }
        self.bytes(len as usize).map(Vec::from)
    }
}
