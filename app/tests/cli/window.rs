//! The window as a process: what it needs of the system, and its picture.

use std::path::Path;

use super::released_files::fixture;
use super::*;

const ADVICE: &str = "`swoscope report TRACE` needs none";

fn on_a_display(folder: &Path, args: &[&str], variables: &[(&str, &str)]) -> Outcome {
    let mut command = Command::new("xvfb-run");
    command.args(["-a", "-s", "-screen 0 1280x720x24", "timeout", "120", "env"]);
    command.args(variables.iter().map(|(name, value)| format!("{name}={value}")));
    command.arg(env!("CARGO_BIN_EXE_swoscope")).args(args).current_dir(folder);
    command
        .env_remove("WAYLAND_DISPLAY")
        .env("XDG_CONFIG_HOME", folder)
        .env("XDG_DATA_HOME", folder);
    Outcome::of(command.output().unwrap())
}

#[test]
fn without_a_display_it_points_to_report() {
    let mut command = command(&[SAMPLE]);
    command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").env_remove("WAYLAND_SOCKET");
    Outcome::of(command.output().unwrap()).assert_refused(ADVICE);
}

#[test]
#[ignore = "needs Xvfb and Mesa"]
fn a_missing_driver_or_library_is_named_and_a_range_is_pictured() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let args = [SAMPLE, "--from", "100ms", "--to", "102ms", "--png", "view.png"];
    let run = |variables: &[_]| on_a_display(folder, &args, variables);

    run(&[("MESA_GL_VERSION_OVERRIDE", "1.4"), ("MESA_GLES_VERSION_OVERRIDE", "1.1")])
        .assert_refused(ADVICE);
    for library in ["libxkbcommon-x11.so.0", "libxkbcommon-x11.so"] {
        std::fs::write(folder.join(library), "").unwrap();
    }
    let lacking = run(&[("LD_LIBRARY_PATH", folder.to_str().unwrap())]);
    lacking.assert_refused(ADVICE);
    assert!(lacking.stderr.contains("libxkbcommon-x11") && !lacking.stderr.contains("panicked"));

    assert_eq!(run(&[]).code, 0);
    let file = std::io::BufReader::new(std::fs::File::open(folder.join("view.png")).unwrap());
    let mut picture = png::Decoder::new(file).read_info().unwrap();
    let mut pixels = vec![0; picture.output_buffer_size().unwrap()];
    assert_eq!(picture.next_frame(&mut pixels).unwrap().width, 1280);
    // Two runs of `control`, each a bar of about 70 by 16 in its own colour.
    let solid = pixels.chunks(3).filter(|&pixel| pixel == [0x56, 0xb4, 0xe9]).count();
    assert!((1000..8000).contains(&solid), "{solid}");
    run(&[]).assert_refused("--force");
}

#[test]
#[ignore = "needs Xvfb and Mesa"]
fn released_settings_are_all_there_once_the_window_has_saved_them_again() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("swoscope/settings.ron");
    let released = std::fs::read_to_string(fixture("settings.ron")).unwrap();
    std::fs::create_dir(path.parent().unwrap()).unwrap();
    std::fs::write(&path, &released).unwrap();

    let outcome = on_a_display(folder.path(), &[&fixture("tcp.swo"), "--png", "view.png"], &[]);
    assert_eq!(outcome.code, 0, "{}", outcome.stderr);
    let saved = std::fs::read_to_string(&path).unwrap();
    assert!(saved.contains("tcp.swo"), "it is among the recent files: {saved}");
    for line in released.lines() {
        assert!(saved.contains(line.trim()), "{line} in {saved}");
    }
}

#[test]
#[ignore = "needs Xvfb, Mesa, xdotool and xclip"]
fn the_systems_clipboard_is_pasted_from_and_copied_to() {
    let folder = tempfile::tempdir().unwrap();
    // Text goes into the filter, gets a letter, and comes out again. Keys are lost until the window is up.
    let script = r#"
        "$0" "$1" & trap 'kill $!' EXIT
        xdotool windowfocus --sync "$(xdotool search --sync --onlyvisible --name Swoscope)"
        until [ "$(xclip -o -selection clipboard)" = "µadcx" ]; do
            printf µadc | xclip -selection clipboard >/dev/null 2>&1
            xdotool mousemove 100 60 click 1 sleep 0.5 key --delay 300 ctrl+a ctrl+v x ctrl+a ctrl+c sleep 0.5
        done"#;
    let mut command = Command::new("xvfb-run");
    command.args(["-a", "-s", "-screen 0 1440x900x24", "timeout", "60", "sh", "-c", script]);
    command.args([env!("CARGO_BIN_EXE_swoscope"), SAMPLE]).env_remove("WAYLAND_DISPLAY");
    command.env("XDG_CONFIG_HOME", folder.path()).env("XDG_DATA_HOME", folder.path());
    assert!(command.status().unwrap().success());
}
