//! Names what a thread waits for: a mutex, a queue, a semaphore and the like.

use serde::{Deserialize, Serialize};

use super::control_block::{Memory, word_at};
use super::{Kernel, plus};
use crate::Address;
use crate::firmware::Variable;

/// Variables are searched for a handle in pieces of this size, and in no more than so many.
const PIECE_BYTES: u32 = 256;
const MAX_PIECES: usize = 64;

/// Something of a kernel's that a thread has waited for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct KernelObject {
    /// What the waiting thread's control block points to, which can lie inside the object.
    pub address: Address,
    /// The variable that it is, or that has its handle.
    pub name: Option<String>,
    /// Whether it has a holder.
    pub is_mutex: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct ObjectLayout {
    /// Where in an object a waiting thread can point to.
    pub(super) offsets: Vec<u32>,
    pub(super) mutexes: Mutexes,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Mutexes {
    #[default]
    Unknown,
    /// Those with these words, each at a distance from where the thread points to.
    Having(Vec<(i32, u32)>),
    At(Vec<Address>),
}

impl Kernel {
    /// What is known of the object that a thread waits for at `address`.
    pub fn read_object(
        &self,
        address: Address,
        variables: &[Variable],
        memory: &mut impl Memory,
    ) -> KernelObject {
        let layout = &self.layout.objects;
        let is_mutex = match &layout.mutexes {
            Mutexes::Unknown => false,
            Mutexes::Having(words) => words.iter().all(|&(distance, value)| {
                word_at(plus(address, distance.cast_unsigned()), memory) == Some(value)
            }),
            Mutexes::At(addresses) => addresses.contains(&address),
        };
        let starts: Vec<_> =
            layout.offsets.iter().map(|&offset| plus(address, offset.wrapping_neg())).collect();
        // A heap or a stack is an array, and can have anything in it.
        let is_array = |name: &str| {
            let element = format!("{name}[0]");
            variables.iter().any(|variable| variable.name == element)
        };
        let itself = variables.iter().find(|variable| {
            starts.contains(&variable.address)
                && variable.size > (address.0 - variable.address.0).max(4)
                && !is_array(&variable.name)
        });
        let name = handle_variable(&starts, variables, memory).or(itself);
        KernelObject { address, name: name.map(|variable| variable.name.clone()), is_mutex }
    }
}

/// A variable whose value is one of `handles`. A member or an element is none, since a waiting
/// thread's control block and its stack have that value too.
fn handle_variable<'a>(
    handles: &[Address],
    variables: &'a [Variable],
    memory: &mut impl Memory,
) -> Option<&'a Variable> {
    let is_plain_word =
        |variable: &&Variable| variable.size == 4 && !variable.name.contains(['[', '.']);
    let mut words: Vec<_> = variables.iter().filter(is_plain_word).collect();
    words.sort_by_key(|variable| variable.address);
    let pieces = words.chunk_by(|a, b| a.address.0 / PIECE_BYTES == b.address.0 / PIECE_BYTES);
    pieces.take(MAX_PIECES).find_map(|piece| {
        let start = piece[0].address;
        let bytes = memory.bytes(start, piece[piece.len() - 1].address.0 - start.0 + 4)?;
        piece.iter().copied().find(|variable| {
            let value = bytes[(variable.address.0 - start.0) as usize..].first_chunk();
            value.is_some_and(|&value| handles.contains(&Address(u32::from_le_bytes(value))))
        })
    })
}
