//! Turns the packets that RTIC Scope decoded back into the ITM bytes that the chip sent, so that
//! they can be saved and exported as any other trace.

use serde_json::Value;
use swoscope_decoder::Hz;

use super::json::{items, variant, vector};

/// It begins no packet, so it stands for what RTIC Scope could not decode.
const MALFORMED: u8 = 0xff;
const MAX_DELTA: u64 = (1 << 28) - 1;
/// In the order of a timestamp's TC field.
const RELATIONS: [&str; 4] = ["Sync", "UnknownDelay", "AssocEventDelay", "UnknownAssocEventDelay"];
pub(super) struct PacketEncoder {
    /// What `irqn` 0 stands for. Before version 0.3, it is the vector's number.
    first_irq: u64,
    clock: Hz,
    prescaler: u64,
    /// The last record's time, in nanoseconds or before version 0.3 in ticks since `base`.
    last: u128,
    base: Option<u64>,
}

impl PacketEncoder {
    pub(super) fn new(first_irq: u64, clock: Hz, prescaler: u64) -> Self {
        Self { first_irq, clock, prescaler, last: 0, base: None }
    }

    /// `None` if the record's time is missing, or does not follow from the last one's.
    pub(super) fn encode(&mut self, record: &Value, bytes: &mut Vec<u8>) -> Option<()> {
        // Where among the packets the malformed ones came is not kept.
        let has_malformed = items(&record["malformed_packets"]).next().is_some();
        if has_malformed {
            bytes.push(MALFORMED);
        }
        for packet in items(&record["packets"]) {
            bytes.extend(self.packet(packet).unwrap_or(vec![MALFORMED]));
        }
        if has_malformed && items(&record["packets"]).next().is_some() {
            bytes.push(MALFORMED);
        }
        let (relation, mut delta) = self.timestamp(&record["timestamp"])?;
        bytes.push(0xc0 | (RELATIONS.iter().position(|&known| known == relation)? as u8) << 4);
        while delta > 0x7f {
            bytes.push(delta as u8 | 0x80);
            delta >>= 7;
        }
        bytes.push(delta as u8);
        Some(())
    }

    /// How it relates to its packets, and the delta that the chip sent.
    fn timestamp<'a>(&mut self, stamp: &'a Value) -> Option<(&'a str, u64)> {
        let relation = stamp["data_relation"].as_str();
        let (relation, ticks) = if let Some(now) = stamp["delta"].as_u64() {
            let base = stamp["base"].as_u64();
            if base != self.base {
                self.base = base;
                self.last = 0;
            }
            let last = std::mem::replace(&mut self.last, now.into());
            (relation.unwrap_or(RELATIONS[0]), self.last.checked_sub(last)?)
        } else {
            let (relation, time) =
                relation.map(|relation| (relation, &stamp["offset"])).or(variant(stamp))?;
            let time = time.get("curr").unwrap_or(time);
            let now = u128::from(time["secs"].as_u64()?) * 1_000_000_000
                + u128::from(time["nanos"].as_u64()?);
            // Each delta was rounded up by itself, so each is rounded back by itself.
            let nanos = now.checked_sub(std::mem::replace(&mut self.last, now))?;
            let ticks = nanos.checked_mul(self.clock.0.into())? / 1_000_000_000;
            (relation, ticks / u128::from(self.prescaler))
        };
        Some((relation, ticks.try_into().ok().filter(|&ticks| ticks <= MAX_DELTA)?))
    }

    fn packet(&self, packet: &Value) -> Option<Vec<u8>> {
        let (kind, fields) = variant(packet)?;
        let number =
            |key: &str, limit: u64| fields[key].as_u64().filter(|&n| n < limit).map(|n| n as u8);
        let payload = |key: &str| -> Option<Vec<u8>> {
            items(&fields[key]).map(|byte| byte.as_u64()?.try_into().ok()).collect()
        };
        let word =
            |key: &str| Some(u32::try_from(fields[key].as_u64()?).ok()?.to_le_bytes().to_vec());
        let comparator = number("comparator", 4).map(|comparator| comparator << 1);
        let (id, is_hardware, payload) = match kind {
            "Sync" => return Some(vec![0, 0, 0, 0, 0, 0x80]),
            "Overflow" => return Some(vec![0x70]),
            "Extension" => return Some(vec![number("page", 8)? << 4 | 0x08]),
            "Instrumentation" => (number("port", 32)?, false, payload("payload")?),
            "EventCounterWrap" => {
                let counters = ["cyc", "fold", "lsu", "sleep", "exc", "cpi"];
                let bits =
                    counters.iter().fold(0, |bits, &key| bits << 1 | u8::from(fields[key] == true));
                (0, true, vec![bits])
            }
            "ExceptionTrace" => {
                let action = ["Entered", "Exited", "Returned"]
                    .iter()
                    .position(|&known| fields["action"] == known)?;
                let bits = vector(&fields["exception"], self.first_irq)? as u16
                    | (action as u16 + 1) << 12;
                (1, true, bits.to_le_bytes().to_vec())
            }
            "PCSample" => (2, true, word("pc").unwrap_or(vec![0])),
            "DataTracePC" => (8 | comparator?, true, word("pc")?),
            "DataTraceAddress" => (9 | comparator?, true, payload("data")?),
            "DataTraceValue" => (
                16 | comparator? | u8::from(fields["access_type"] == "Write"),
                true,
                payload("value")?,
            ),
            _ => return None,
        };
        let size = [1, 2, 4].iter().position(|&len| len == payload.len())? as u8 + 1;
        Some([vec![id << 3 | u8::from(is_hardware) << 2 | size], payload].concat())
    }
}
