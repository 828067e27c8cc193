use super::*;

#[test]
fn a_dropped_file_opens_and_is_offered_again_next_time() {
    let mut window = Window::empty();
    assert!(window.shows("Open a trace"));
    window.drop_file(window.file("motor.bin", &itm(WORDS)));
    assert!(
        window.shows("SysTick track") && window.shows("IRQ 6 track") && window.shows("CPU track")
    );
    window.click("Theme");
    window.click("Light");

    let mut window = Window::start(window.folder, Launch::default());
    window.settle();
    assert_eq!(window.harness.ctx.theme(), eframe::egui::Theme::Light);
    window.harness.get_by_label_contains("motor.bin").click();
    window.harness.step();
    window.wait_until_loaded();
    assert!(window.shows("SysTick track"));
}

#[test]
fn a_file_that_cannot_be_used_is_a_message_and_the_open_trace_stays() {
    let mut window = Window::with_trace(WORDS);
    for (path, cause) in [
        (window.file("notes.txt", b"Remember to buy milk.\n"), "is text, not a trace"),
        (window.file("empty.bin", b""), "is empty"),
        (window.folder.path().join("missing.bin"), "no such file"),
    ] {
        window.drop_file(path);
        assert!(window.shows(cause), "{cause}");
        assert!(window.shows("SysTick track"));
        window.click("Dismiss");
        assert!(!window.shows(cause));
    }
}

#[cfg(unix)]
#[test]
fn a_trace_is_usable_while_it_loads_and_cancel_keeps_it() {
    use std::io::Write;
    let folder = TempDir::new().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let mut window = Window::start(
        folder,
        Launch { origin: Some(Origin::Saved(Input::File(pipe.clone()))), ..Default::default() },
    );
    let mut writer = std::fs::File::create(pipe).unwrap();
    let ticks = itm(">15@1000 <15@1100 =0@1110").repeat(200);
    writer.write_all(&ticks).unwrap();
    window.wait_until(|window| window.shows("SysTick track"));
    window.press(Key::Period);
    assert!(window.shows("Loading") && window.shows("100 cy"));

    window.click("Cancel");
    // The reader may have stopped already; if not, this wakes it.
    let _ = writer.write_all(&ticks);
    window.wait_until_loaded();
    assert!(window.shows("SysTick track") && !window.shows("Loading"));
}
