//! The faults whose registers are known, in JSON and in words.

use std::collections::BTreeMap;

use serde::Serialize;
use swoscope_decoder::firmware::Place;
use swoscope_decoder::{Address, Cycles, Exception};

use crate::analysis::FaultStory;
use crate::cli::table::Table;
use crate::model::Fault;
use crate::session::Trace;

const REGISTERS_IN_A_ROW: usize = 4;

#[derive(Serialize)]
pub(super) struct FaultReport<'a> {
    name: &'a str,
    exception: Option<Exception>,
    at_cycles: Cycles,
    task: Option<&'a str>,
    causes: Vec<&'static str>,
    address: Option<Address>,
    place: Option<PlaceReport>,
    caller: Option<PlaceReport>,
    registers: BTreeMap<&'static str, u32>,
}

#[derive(Serialize)]
struct PlaceReport {
    function: String,
    file: Option<String>,
    line: Option<u32>,
}

impl PlaceReport {
    fn of(Place { function, location }: Place) -> Self {
        let (file, line) = location.map(|at| (at.file, at.line)).unzip();
        Self { function, file, line }
    }
}

fn in_range(trace: &Trace<impl Sized>) -> impl Iterator<Item = &Fault> {
    trace.timeline().faults.iter().filter(|fault| trace.statistics().range.contains(fault.at))
}

pub(super) fn json(trace: &Trace<impl Sized>) -> Vec<FaultReport<'_>> {
    let tasks = trace.tasks();
    let reports = in_range(trace).map(|fault| {
        let FaultStory { place, caller, causes, address } = FaultStory::of(fault, &trace.setup);
        FaultReport {
            name: &tasks[fault.task].name,
            exception: tasks[fault.task].exception,
            at_cycles: fault.at,
            task: fault.victim.map(|victim| tasks[victim].name.as_str()),
            causes,
            address,
            place: place.map(PlaceReport::of),
            caller: caller.map(PlaceReport::of),
            registers: fault
                .registers
                .iter()
                .map(|&(register, value)| (register.name(), value))
                .collect(),
        }
    });
    reports.collect()
}

pub(super) fn table(trace: &Trace<impl Sized>) -> Table {
    let mut table = Table::new(["Fault", "At", "Registers"], 3);
    for fault in in_range(trace) {
        let mut opening = [trace.tasks().full_name(fault.task), trace.scale().instant(fault.at)];
        for row in fault.registers.chunks(REGISTERS_IN_A_ROW) {
            let values: Vec<_> =
                row.iter().map(|(it, value)| format!("{} {value:#010x}", it.name())).collect();
            let [name, at] = std::mem::take(&mut opening);
            table.row([name, at, values.join(", ")]);
        }
    }
    table
}
