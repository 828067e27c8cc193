//! `swoscope export`.

use std::path::Path;

use anyhow::{Context, ensure};
use swoscope_capture::Update;

use super::{args, output};
use crate::analysis::Quality;
use crate::export::{self, Export, Format, frontend};
use crate::text::counted;
use crate::timeline::Span;
use crate::trace::Trace;

pub(super) fn run(args: &args::Export) -> anyhow::Result<()> {
    let path = args.output.as_deref();
    let target = path.map_or("standard output".into(), Path::to_string_lossy);
    path.map_or(Ok(()), |path| output::refuse_the_trace(path, &args.trace.trace))?;
    let create = || output::create(path, args.force);
    let (export, target) = match (args.format, &args.frontend) {
        (Some(Format::Raw), _) => return raw(args),
        (Some(format), _) => {
            let is_terminal =
                path.is_none() && std::io::IsTerminal::is_terminal(&std::io::stdout());
            ensure!(
                format != Format::Perfetto || !is_terminal,
                "Perfetto's format is binary. Name a file with -o"
            );
            (Export::new(format, create).context("cannot make a temporary file")?, target)
        }
        (None, name) => {
            (frontend::start(name.as_deref().unwrap_or_default())?, "to the frontend".into())
        }
    };

    let (mut trace, mut exports, mut progress) =
        (Trace::default(), [export], output::Progress::default());
    for update in args.trace.open()? {
        if let (Update::Setup(setup), 0) = (&update, trace.nesting.events) {
            exports[0].range = args.range.span(setup.clock)?;
        }
        if let Update::Finished(Ok(())) = update {
            output::check_range(&trace, exports[0].range)?;
        }
        let (written, applied) = export::feed(&mut trace, update, &mut exports);
        applied?;
        for result in written {
            result.map_err(|error| {
                match error.is::<std::io::Error>() && error.chain().count() == 1 {
                    true => error.context(format!("cannot write {target}")),
                    false => error,
                }
            })?;
        }
        progress.show(trace.progress);
    }

    ensure!(trace.is_finished, "reading stopped before the end of the trace");
    output::note_reasons(&Quality::of(&trace));
    Ok(())
}

fn raw(args: &args::Export) -> anyhow::Result<()> {
    ensure!(
        args.range.span(None).is_ok_and(|range| range == Span::ALL),
        "raw bytes have no times to cut them by. Leave out --from and --to, or choose another format"
    );
    let (input, overrides) = (args::input(&args.trace.trace), args.trace.options.overrides());
    let create = || output::create(args.output.as_deref(), args.force);
    let losses = swoscope_capture::copy_raw_with(&input, &overrides, create)?;
    if losses > 0 {
        let losses = counted(losses, "place");
        output::note(&format!(
            "note: Bytes are missing in {losses}, which a raw file cannot mark."
        ));
    }
    Ok(())
}
