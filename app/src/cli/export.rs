//! `swoscope export`.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, ensure};
use swoscope_capture::Update;

use super::{args, ndjson, output};
use crate::analysis::Quality;
use crate::text::counted;
use crate::trace::Trace;

pub(super) fn run(args: &args::Export) -> anyhow::Result<()> {
    let path = args.output.as_deref();
    let target = path.map_or("standard output".into(), Path::to_string_lossy);
    let is_input = |path: &Path| {
        path.canonicalize().ok().is_some_and(|p| Some(p) == args.trace.trace.canonicalize().ok())
    };
    ensure!(!path.is_some_and(is_input), "{target} is the trace being read. Choose another name");

    if args.format == args::Format::Raw {
        let input = args::input(&args.trace.trace);
        let losses = swoscope_capture::copy_raw(&input, || output::create(path, args.force))?;
        if losses > 0 {
            let losses = counted(losses, "place");
            output::note(&format!(
                "note: Bytes are missing in {losses}, which a raw file cannot mark."
            ));
        }
        return Ok(());
    }

    // Nothing is created until the input has proved to be a trace.
    let mut out = None;
    let mut trace = Trace::<()>::default();
    output::read_into(&mut trace, args.trace.open()?, |trace, update| {
        let events = match update {
            Update::Batch(batch) if !batch.events.is_empty() => &batch.events[..],
            Update::Finished(Ok(())) => &[],
            _ => return Ok(()),
        };
        let out = match &mut out {
            Some(out) => out,
            None => out.insert(output::create(path, args.force)?),
        };
        let written =
            events.iter().try_for_each(|event| ndjson::write(out, event, &trace.setup.names));
        written.and_then(|()| out.flush()).with_context(|| format!("cannot write {target}"))
    })?;
    output::note_reasons(&Quality::of(&trace));
    Ok(())
}
