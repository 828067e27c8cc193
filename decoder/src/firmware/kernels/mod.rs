//! Real-time kernels, one file for each: the word that says which thread runs, and where a thread's
//! control block keeps its name, its priority, its state and its stack. The executors of async tasks
//! are here too.
//!
//! A kernel is recognised from symbols alone. This module knows nothing of ELF files or of probes.

mod async_task;
mod control_block;
mod embassy;
mod freertos;
mod object;
mod rtic;
mod rtx;
mod sensor;
#[cfg(test)]
mod tests;
mod threadx;
mod zephyr;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::async_task::AsyncTask;
use self::control_block::Layout;
pub use self::control_block::{Memory, StackUse, Thread};
pub use self::object::KernelObject;
pub use self::sensor::{Meaning, Sensor, ThreadField, ThreadNews};
use crate::Address;

/// The C types whose members are looked for in debug info.
pub(super) const TYPES: [&str; 8] = [
    freertos::QUEUE,
    zephyr::MUTEX,
    freertos::CONTROL_BLOCK,
    rtx::CONTROL_BLOCK,
    threadx::CONTROL_BLOCK,
    zephyr::CONTROL_BLOCK,
    zephyr::KERNEL_STATE,
    freertos::STATIC_BLOCK,
];

/// Whether to look for the members of a crate's Rust type.
pub(super) fn is_known_rust_type(crate_name: &str, name: &str) -> bool {
    let known = match crate_name {
        embassy::CRATE => &embassy::TYPES[..],
        rtic::CRATE => &rtic::TYPES[..],
        _ => &[],
    };
    known.iter().any(|known| is_type(name, known))
}

/// A generic type is known by its name up to its `<`.
fn is_type(name: &str, known: &str) -> bool {
    name == known || (known.ends_with('<') && name.starts_with(known))
}

/// Which kernel it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum KernelKind {
    FreeRtos,
    Zephyr,
    ThreadX,
    Rtx,
    Embassy,
}

impl KernelKind {
    /// As its makers write it.
    pub fn title(self) -> &'static str {
        match self {
            Self::FreeRtos => "FreeRTOS",
            Self::Zephyr => "Zephyr",
            Self::ThreadX => "ThreadX",
            Self::Rtx => "RTX5",
            Self::Embassy => "Embassy",
        }
    }

    /// A number that is the greater, the more urgent a thread of this `priority` is.
    pub fn urgency(self, priority: i16) -> i32 {
        match self {
            Self::FreeRtos | Self::Rtx | Self::Embassy => priority.into(),
            Self::Zephyr | Self::ThreadX => -i32::from(priority),
        }
    }
}

/// The kernel that a firmware is built on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kernel {
    /// Which one.
    pub kind: KernelKind,
    /// The word to which it writes the handle of each thread that it switches to. An executor of
    /// async tasks has none.
    pub switch_word: Option<Address>,
    /// The threads whose control blocks have symbols, or the async tasks.
    pub threads: Vec<Thread>,
    /// Only a capture from the chip needs it, so it is not recorded.
    #[serde(skip)]
    layout: Layout,
}

impl Kernel {
    /// The kernel that has these data symbols, each with its size, in the layout of its usual build.
    pub fn with_symbols(symbols: &[(&str, Address, u32)]) -> Option<Self> {
        let mut firmware = Declarations::default();
        for &(name, address, size) in symbols {
            firmware.add_symbol(name, address, size);
        }
        <[Self; 1]>::try_from(firmware.kernels()).ok().map(|[only]| only)
    }

    fn new(
        kind: KernelKind,
        switch_word: Option<Address>,
        threads: Vec<Thread>,
        layout: Layout,
    ) -> Self {
        let mut by_handle = BTreeMap::new();
        for thread in threads {
            by_handle.entry(thread.handle).or_insert(thread);
        }
        Self { kind, switch_word, threads: by_handle.into_values().collect(), layout }
    }
}

/// A member of a C type, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Member {
    pub(super) offset: u32,
    pub(super) size: u32,
}

impl Member {
    const fn word(offset: u32) -> Self {
        Self { offset, size: 4 }
    }

    const fn byte(offset: u32) -> Self {
        Self { offset, size: 1 }
    }
}

/// What debug info says of the [`TYPES`].
#[derive(Clone, Debug, Default)]
pub(super) struct KernelTypes {
    /// By type, and then by a path such as `base.prio`.
    pub(super) members: BTreeMap<&'static str, BTreeMap<String, Member>>,
    /// The statics of each.
    pub(super) statics: Vec<(&'static str, String, Address)>,
    /// By their names, with their parameters.
    pub(super) rust: BTreeMap<String, RustType>,
}

#[derive(Clone, Debug)]
pub(super) struct RustType {
    pub(super) size: u32,
    /// Of its own members.
    pub(super) offsets: BTreeMap<String, u32>,
}

struct RustStatic {
    path: String,
    address: Address,
    size: u32,
}

/// What a firmware declares, as far as it tells of a kernel.
#[derive(Default)]
pub(super) struct Declarations {
    /// Each with its size.
    symbols: BTreeMap<String, (Address, u32)>,
    rust_statics: Vec<RustStatic>,
    pub(super) has_embassy_code: bool,
    pub(super) types: KernelTypes,
}

impl Declarations {
    /// Takes in a data symbol that has been demangled.
    pub(super) fn add_symbol(&mut self, name: &str, address: Address, size: u32) {
        if name.contains("::") {
            return self.rust_statics.push(RustStatic { path: name.into(), address, size });
        }
        // A static is `name.3` in GCC, `name.lto_priv.0` after LTO, and `function.name` in Clang.
        for part in name.split('.').take(2) {
            self.symbols.entry(part.into()).or_insert((address, size));
        }
    }

    /// Each kernel whose symbols are there. Embassy can run in a thread of another.
    pub(super) fn kernels(&self) -> Vec<Kernel> {
        let finders = [freertos::find, zephyr::find, threadx::find, rtx::find];
        let found: Vec<_> = finders.into_iter().filter_map(|find| find(self)).collect();
        if found.is_empty() { Vec::from_iter(embassy::find(self)) } else { found }
    }

    pub(super) fn async_tasks(&self) -> Vec<AsyncTask> {
        [rtic::tasks(self), embassy::tasks(self)].concat()
    }

    fn rust_types(&self, known: &str) -> impl Iterator<Item = (&String, &RustType)> {
        self.types.rust.iter().filter(move |(name, _)| is_type(name, known))
    }

    fn rust_offset(&self, type_name: &str, member: &str) -> Option<u32> {
        self.types.rust.get(type_name)?.offsets.get(member).copied()
    }

    /// The first of `names` that is there.
    fn symbol(&self, names: &[&str]) -> Option<Address> {
        names.iter().find_map(|&name| Some(self.symbols.get(name)?.0))
    }

    fn member(&self, type_name: &str, path: &str) -> Option<Member> {
        self.types.members.get(type_name)?.get(path).copied()
    }

    fn statics_of(&self, type_name: &str) -> impl Iterator<Item = Thread> {
        let statics = self.types.statics.iter().filter(move |(of, ..)| *of == type_name);
        statics.map(|(_, name, handle)| Thread::called(name, *handle))
    }
}

fn plus(address: Address, offset: u32) -> Address {
    Address(address.0.wrapping_add(offset))
}
