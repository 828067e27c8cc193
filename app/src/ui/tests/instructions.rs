use super::*;
use crate::ui::scene::NamesMessage;

const ELF: &[u8] = include_bytes!("../../../../decoder/tests/firmware/c/dwarf5.elf");
/// A frame of stream 2: a sync, an I-sync at the reset handler, and 12 instructions.
const WINDOW: [u8; 16] = [5, 0, 0, 0, 0, 0, 0x80, 8, 0x20, 1, 0, 0, 8, 0xb0, 0x66, 0x30];

#[test]
fn a_trace_of_only_instructions_opens_on_them_and_is_walked_with_its_elf() {
    let mut window = Window::empty();
    window.drop_file(window.file("etm.bin", &WINDOW.repeat(8)));
    assert!(window.shows("8 ETM windows") && window.shows("Load the ELF"));
    assert!(!window.shows("No timestamps"));

    let elf = window.file("motor.elf", ELF);
    window.send(NamesMessage::Add(elf));
    window.wait_until(|window| window.shows("0x0800010c | adds r3, #1"));
    window.command("tab coverage");
    window.wait_until(|window| window.shows("100.00% | 12 of 12"));
}

#[test]
fn a_function_that_is_picked_while_live_is_traced() {
    let mut window = Window::connected();
    let elf = window.file("motor.elf", ELF);
    window.send(NamesMessage::Add(elf));
    window.command("tab instructions");
    for label in ["Trace a function", "Reset_Handler"] {
        window.wait_until(|window| window.shows(label));
        window.harness.get_by_label_contains(label).click_accesskit();
    }
    window.wait_until(|window| window.shows("Tracing Reset_Handler"));
}
