//! Which function and source line each code address belongs to.

use serde::{Deserialize, Serialize};

use super::Location;
use crate::Address;

/// Where an instruction came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The function. Where code was inlined, the innermost that is not a dependency's.
    pub function: String,
    /// The line in that function, where there is debug info.
    pub location: Option<Location>,
}

/// From its address on: the numbers of a function and of a file, counted from 1, and a line.
type Row = (Address, u32, u32, u32);

/// Maps code addresses to places.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CodeMap {
    texts: Vec<String>,
    rows: Vec<Row>,
}

impl CodeMap {
    /// Each place holds from its address up to the next one's. `None` ends a stretch of code.
    pub fn new(places: impl IntoIterator<Item = (Address, Option<Place>)>) -> Self {
        let mut map = Self::default();
        let mut numbers = std::collections::HashMap::new();
        for (address, place) in places {
            let mut number = |text: &String| {
                *numbers.entry(text.clone()).or_insert_with(|| {
                    map.texts.push(text.clone());
                    map.texts.len() as u32
                })
            };
            let function = place.as_ref().map_or(0, |place| number(&place.function));
            let (file, line) = place
                .and_then(|place| place.location)
                .map_or((0, 0), |at| (number(&at.file), at.line));
            map.rows.push((address, function, file, line));
        }
        // Where one function ends and the next starts, the start counts.
        map.rows.sort_by_key(|row| (row.0, row.1 != 0));
        map.merge_rows();
        map
    }

    /// The place of the instruction at `address`.
    pub fn place(&self, address: Address) -> Option<Place> {
        let &(_, function, file, line) =
            self.rows[..self.rows.partition_point(|row| row.0 <= address)].last()?;
        let text = |number: u32| self.texts.get(number.checked_sub(1)? as usize).cloned();
        Some(Place {
            function: text(function)?,
            location: text(file).map(|file| Location { file, line }),
        })
    }

    /// Keeps only the functions if there are more than `max_rows` lines.
    pub(super) fn thin(&mut self, max_rows: usize) {
        if self.rows.len() > max_rows {
            for (_, _, file, line) in &mut self.rows {
                *file = 0;
                *line = 0;
            }
            self.merge_rows();
        }
    }

    fn merge_rows(&mut self) {
        self.rows.dedup_by_key(|row| (row.1, row.2, row.3));
    }
}
