//! The shapes that RTIC Scope's JSON gives to enums, lists and exceptions.

use serde_json::Value;
use swoscope_decoder::Exception;

const EXCEPTIONS: [(&str, u16); 10] = [
    ("NonMaskableInt", 2),
    ("HardFault", 3),
    ("MemoryManagement", 4),
    ("BusFault", 5),
    ("UsageFault", 6),
    ("SecureFault", 7),
    ("SVCall", 11),
    ("DebugMonitor", 12),
    ("PendSV", 14),
    ("SysTick", 15),
];

/// The name and the content of a variant of an enum, as serde writes it.
pub(super) fn variant(value: &Value) -> Option<(&str, &Value)> {
    let first = || value.as_object()?.iter().next().map(|(name, content)| (name.as_str(), content));
    value.as_str().map(|name| (name, &Value::Null)).or_else(first)
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub(super) fn named_exception(name: &str) -> Option<u64> {
    EXCEPTIONS.iter().find(|(known, _)| *known == name).map(|&(_, number)| number.into())
}

/// The number of an exception. `first_irq` is what `irqn` 0 stands for.
pub(super) fn vector(value: &Value, first_irq: u64) -> Option<u64> {
    let number = match variant(value)? {
        ("ThreadMode", _) => 0,
        ("Exception", name) => named_exception(name.as_str()?)?,
        ("Interrupt", fields) => fields["irqn"].as_u64()?.checked_add(first_irq)?,
        _ => return None,
    };
    (number < Exception::COUNT as u64).then_some(number)
}
