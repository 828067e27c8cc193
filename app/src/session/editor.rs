//! Opens a line of source in the user's editor.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Context;

/// `EDITOR` is left alone, since that one usually needs a terminal.
pub(crate) fn usual_editor() -> String {
    std::env::var("VISUAL")
        .ok()
        .filter(|it| !it.trim().is_empty())
        .unwrap_or("code --goto {file}:{line}".into())
}

/// The template is split into words first, and no shell sees it, so a path stays one argument.
fn command(template: &str, file: &Path, line: u32) -> anyhow::Result<Command> {
    let template = if template.trim().is_empty() { usual_editor() } else { template.into() };
    // A backslash is part of a path here, and escapes nothing.
    let words = shlex::split(&template.replace('\\', "/"))
        .context("a quote in the editor's command is not closed")?;
    let (program, args) = words.split_first().context("the editor's command is empty")?;
    let file = std::path::absolute(file)?;
    let mut command = Command::new(program);
    let filled = |word: &String| {
        word.replace("{line}", &line.to_string()).replace("{file}", &file.to_string_lossy())
    };
    command.args(args.iter().map(filled));
    if !template.contains("{file}") {
        command.arg(file);
    }
    Ok(command)
}

pub(crate) fn open(template: &str, file: &Path, line: u32) -> anyhow::Result<()> {
    let mut command = command(template, file, line)?;
    let program = command.get_program().display().to_string();
    let started = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn();
    let mut child = started.with_context(|| {
        format!("cannot start {program}. Type your editor's command in the Source tab")
    })?;
    std::thread::Builder::new().name("the editor".into()).spawn(move || child.wait())?;
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_one_argument_whatever_is_in_it() {
        let file = "/src/a b; $(x) '{line}.c";
        let args = |template| {
            let command = command(template, Path::new(file), 7).unwrap();
            command.get_args().map(|arg| arg.to_str().unwrap().to_owned()).collect::<Vec<_>>()
        };
        assert_eq!(args("'my code' --goto {file}:{line}"), ["--goto".into(), format!("{file}:7")]);
        assert_eq!(args("gvim +{line}"), ["+7", file]);
    }
}
