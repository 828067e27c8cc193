use swoscope_capture::FirmwareMatch;
use swoscope_decoder::firmware::Elf;

use super::*;

const SOURCE: &str = "#[rtic::app(device = pac)] mod app { #[task(binds = SysTick, priority = 2)] fn heartbeat(_: C) {} }";

fn example(name: &str) -> Vec<u8> {
    let built = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../target-firmware/target/thumbv7em-none-eabihf/release"
    );
    std::fs::read(format!("{built}/{name}")).unwrap()
}

#[test]
fn names_may_come_after_the_trace_and_leave_the_view_where_it_was() {
    let mut window = Window::with_trace(WORDS);
    window.press(Key::W);
    let viewport = window.view().viewport;
    window.drop_file(window.file("main.rs", SOURCE.as_bytes()));
    window.wait_until(|window| window.shows("heartbeat track"));
    assert_eq!(window.view().viewport, viewport);

    window.drop_file(window.file("other.bin", &itm(WORDS)));
    assert!(window.shows("SysTick track"), "another file may be of other firmware");
}

#[test]
fn names_may_come_before_the_trace() {
    let mut window = Window::empty();
    window.drop_file(window.file("main.rs", SOURCE.as_bytes()));
    window.wait_until(|window| window.shows("names of 1 task"));
    window.drop_file(window.file("motor.bin", &itm(WORDS)));
    assert!(window.shows("heartbeat track"));
    window.drop_file(window.file("broken.elf", b"\x7fELF"));
    window
        .wait_until(|window| window.shows("not a readable ELF") && window.shows("heartbeat track"));
}

#[test]
#[ignore = "needs the example firmware"]
fn the_elf_is_compared_with_the_running_target_and_a_rebuild_is_noticed() {
    let mut window = Window::connected();
    window.board.load_flash(Elf::parse(&example("rtic2-motor")).unwrap().image());
    let verdict = |window: &Window| window.shown().trace().setup.firmware;
    window.drop_file_while_live(window.file("firmware", &example("rtic2-motor")));
    window.wait_until(|window| verdict(window) == FirmwareMatch::Match);

    window.file("firmware", &example("rtic2-motor-unmarked"));
    window.wait_until(|window| window.shows("has been rebuilt"));
    window.click("Reload the ELF");
    window.wait_until(|window| {
        window.shows("does not run the firmware") && window.shows("Low confidence")
    });
    assert_eq!(window.board.halts(), 0);
}

#[test]
fn an_svd_leaves_the_selection_as_it_was() {
    let mut window = Window::with_trace(WORDS);
    window.drag(PointerButton::Primary, [window.point("IRQ 6", 18_000); 2]);
    let svd = "<device><name>D</name><peripherals><peripheral><name>P</name>\
               <interrupt><name>EXTI0</name><value>6</value></interrupt></peripheral></peripherals></device>";
    window.drop_file(window.file("chip.svd", svd.as_bytes()));
    window.wait_until(|window| window.shows("EXTI0 track"));
    assert_eq!(window.selected_start(), Some(17_000));

    let mut window = window.restart();
    window.drop_file(window.folder.path().join("motor.bin"));
    assert!(window.shows("EXTI0 track"), "its names come back with the file");
}
