//! Turns what a user typed into a variable to watch.

use swoscope_capture::{Accesses, Watchpoint};
use swoscope_decoder::Address;
use swoscope_decoder::firmware::{Names, ValueKind, Variable};

use crate::analysis::triggers::Condition;
use crate::base::text::suggestion;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum WatchError {
    /// No ELF has told of any variable.
    #[error("{0:?} needs the firmware's ELF to be found")]
    NoVariables(String),
    #[error("the firmware has no variable {name:?}.{suggestion}")]
    NoSuchVariable { name: String, suggestion: String },
    #[error("several variables are called {name:?}. Watch one by its address: {}", .addresses.join(", "))]
    Ambiguous { name: String, addresses: Vec<String> },
    #[error("{0:?} is no option of a watch. They are writes, reads, both and pc")]
    NoSuchOption(String),
}

/// `0x20000010`, or with a type as in `0x20000010:i16`.
pub(crate) fn by_address(text: &str) -> Option<Variable> {
    let (address, ty) = text.trim().split_once(':').unwrap_or((text.trim(), "u32"));
    let number =
        u32::from_str_radix(&address.to_lowercase().strip_prefix("0x")?.replace('_', ""), 16)
            .ok()?;
    let (kind, bits) = match ty.split_at_checked(1)? {
        ("u", bits) => (ValueKind::Unsigned, bits),
        ("i", bits) => (ValueKind::Signed, bits),
        ("f", bits @ "32") => (ValueKind::Float, bits),
        _ => return None,
    };
    Some(Variable::new(address, Address(number), bits.parse::<u32>().ok()? / 8, kind))
}

/// Adds a watch for each variable that a trigger compares, unless it has one.
pub(crate) fn add_for(conditions: &[Condition], names: &Names, watches: &mut Vec<Watchpoint>) {
    for condition in conditions {
        if let Condition::Value(test) = condition
            && let Ok(watch) = parse(&test.name, names)
            && watches.iter().all(|other| other.variable.name != watch.variable.name)
        {
            watches.push(watch);
        }
    }
}

/// A name or an address, and then any of `,reads`, `,writes`, `,both` and `,pc`.
pub(crate) fn parse(text: &str, names: &Names) -> Result<Watchpoint, WatchError> {
    let mut parts = text.split(',').map(str::trim);
    let variable = find(parts.next().unwrap_or_default(), names)?;
    let mut watch = Watchpoint::new(variable, Accesses::Writes, false);
    for option in parts {
        match option {
            "writes" => watch.accesses = Accesses::Writes,
            "reads" => watch.accesses = Accesses::Reads,
            "both" => watch.accesses = Accesses::Both,
            "pc" => watch.with_pc = true,
            _ => return Err(WatchError::NoSuchOption(option.into())),
        }
    }
    Ok(watch)
}

fn find(name: &str, names: &Names) -> Result<Variable, WatchError> {
    let own_name = name.rsplit("::").next().unwrap_or(name);
    let found: Vec<_> =
        names.variables.iter().filter(|variable| variable.name == own_name).collect();
    match (&found[..], by_address(name)) {
        ([only], _) => Ok((*only).clone()),
        ([], Some(variable)) => Ok(variable),
        ([], None) if names.variables.is_empty() => Err(WatchError::NoVariables(name.into())),
        ([], None) => {
            let known = names.variables.iter().map(|variable| variable.name.as_str());
            Err(WatchError::NoSuchVariable {
                name: name.into(),
                suggestion: suggestion(name, known),
            })
        }
        (several, _) => {
            let addresses = several.iter().map(|variable| variable.address.to_string()).collect();
            Err(WatchError::Ambiguous { name: name.into(), addresses })
        }
    }
}

/// What [`parse`] takes for `watch`. A variable goes by its name, since another build may move it.
pub(crate) fn text(watch: &Watchpoint) -> String {
    let Variable { name, size, kind, .. } = &watch.variable;
    let ty = match kind {
        _ if by_address(name).is_none() => String::new(),
        ValueKind::Signed => format!(":i{}", 8 * size),
        ValueKind::Float => ":f32".into(),
        _ => format!(":u{}", 8 * size),
    };
    let accesses = match watch.accesses {
        Accesses::Reads => ",reads",
        Accesses::Both => ",both",
        _ => "",
    };
    format!("{name}{ty}{accesses}{}", if watch.with_pc { ",pc" } else { "" })
}
