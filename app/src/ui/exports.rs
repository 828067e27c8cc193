//! Exporting from the window: the trace or the measured range, and a picture of the view.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use crossbeam_channel::Receiver;
use eframe::egui::{ColorImage, Context, ViewportCommand};
use swoscope_capture::{Input, Overrides};

use super::app::App;
use super::message::Message;
use super::view::ViewMessage;
use crate::base::files::is_same_file;
use crate::base::text::sentence;
use crate::export::{Export, Format, NewItems};
use crate::model::Span;
use crate::session::{Session, TimeRange, Trace};
use crate::storage::Pages;

/// Menus fade and the view glides, so a picture waits this long.
const SETTLING_SECONDS: f64 = 0.6;

#[derive(Clone, Debug)]
pub(super) enum ExportMessage {
    Write(Format, PathBuf),
    Picture(PathBuf),
    Done(PathBuf),
}

/// A picture of the window that is yet to be taken.
#[derive(Debug)]
pub(crate) struct Picture {
    pub(crate) path: PathBuf,
    /// The command line's: it shows a range, reports its result there, and closes the window.
    pub(crate) batch: Option<Batch>,
    due: Option<f64>,
    image: Option<Receiver<Arc<ColorImage>>>,
}

type RangeOf = dyn Fn(&Trace<Pages>) -> anyhow::Result<Span>;

pub(crate) struct Batch {
    pub(crate) range: Box<RangeOf>,
    pub(crate) result: crossbeam_channel::Sender<anyhow::Result<()>>,
}

impl std::fmt::Debug for Batch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Batch")
    }
}

impl Picture {
    pub(crate) fn new(path: PathBuf, batch: Option<Batch>) -> Self {
        Self { path, batch, due: None, image: None }
    }
}

fn write(
    input: Input,
    overrides: Overrides,
    format: Format,
    range: Span,
    path: &Path,
) -> anyhow::Result<()> {
    let create = || Ok(BufWriter::new(File::create(path)?));
    let Some(mut export) = Export::new(format, create)? else {
        ensure!(
            range == Span::ALL,
            "raw bytes have no times to cut them by. Clear the range with Esc"
        );
        return swoscope_capture::copy_raw_with(&input, &overrides, create).map(drop);
    };
    export.range = range;
    Session::open(input, overrides, NewItems::default()).export_to_end(
        export,
        TimeRange::default(),
        |_| {},
    )?;
    Ok(())
}

fn write_png(image: &ColorImage, path: &Path) -> anyhow::Result<()> {
    let write = || {
        let [width, height] = image.resolution().map(|len| len as u32);
        let mut encoder = png::Encoder::new(BufWriter::new(File::create(path)?), width, height);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        let pixels = image.pixels().iter().flat_map(|pixel| [pixel.r(), pixel.g(), pixel.b()]);
        writer.write_image_data(&pixels.collect::<Vec<_>>())?;
        anyhow::Ok(writer.finish()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn outcome(result: anyhow::Result<()>, path: PathBuf) -> Message {
    match result {
        Ok(()) => ExportMessage::Done(path).into(),
        Err(error) => Message::Notify(sentence(&format!("{error:#}"))),
    }
}

impl App {
    /// Without a format, it is a picture.
    pub(super) fn ask_to_export(&mut self, format: Option<Format>) {
        let Some(session) = self.session() else { return };
        let extension = format.map_or("png", Format::extension);
        let stem = session.path.as_deref().and_then(Path::file_stem).unwrap_or("trace".as_ref());
        self.jobs.ask_to_save(
            &format!("{}.{extension}", stem.display()),
            move |path| match format {
                Some(format) => ExportMessage::Write(format, path).into(),
                None => ExportMessage::Picture(path).into(),
            },
        );
    }

    pub(super) fn apply_export(&mut self, message: ExportMessage) {
        let original = self.session().and_then(|session| session.path.clone());
        match (message, &self.shown) {
            (ExportMessage::Done(path), _) => self.tell_saved(&path),
            (ExportMessage::Write(_, path) | ExportMessage::Picture(path), _)
                if original.as_ref().is_some_and(|original| is_same_file(original, &path)) =>
            {
                self.notify("That is the trace itself. Choose another name.".into())
            }
            (ExportMessage::Picture(path), _) => {
                self.notices.retain(|notice| notice.is_warning);
                self.picture = Some(Picture::new(path, None));
            }
            (ExportMessage::Write(format, path), Some(shown)) => {
                let overrides = shown.session.overrides();
                let range = shown.view.range.unwrap_or(Span::ALL);
                self.inform("Exporting…".into());
                self.jobs.start("exporting", move || {
                    let run = || {
                        let original = original.context(
                            "standard input cannot be read again. Save it to a file first",
                        )?;
                        write(Input::File(original), overrides, format, range, &path)
                    };
                    let result =
                        run().with_context(|| format!("cannot export to {}", path.display()));
                    outcome(result, path)
                });
            }
            (ExportMessage::Write(..), None) => {}
        }
    }

    /// Takes the picture that is waiting, once the view is still.
    pub(super) fn take_picture(&mut self, ctx: &Context) {
        let Some(mut picture) = self.picture.take() else { return };
        ctx.request_repaint();
        let Some(result) = self.advance_picture(ctx, &mut picture).transpose() else {
            return self.picture = Some(picture);
        };
        match picture.batch {
            Some(batch) => {
                // The command line is waiting for it.
                let _ = batch.result.send(result);
                ctx.send_viewport_cmd(ViewportCommand::Close);
            }
            None => self.apply(ctx, outcome(result, picture.path)),
        }
    }

    fn advance_picture(
        &mut self,
        ctx: &Context,
        picture: &mut Picture,
    ) -> anyhow::Result<Option<()>> {
        let now = ctx.input(|input| input.time);
        if let (Some(batch), None) = (&picture.batch, picture.due) {
            if let Some(notice) = self.notices.iter().find(|notice| notice.is_warning) {
                anyhow::bail!("{}", notice.text);
            }
            let Some(session) = self.shown.as_ref().filter(|session| session.trace().is_finished())
            else {
                return Ok(None);
            };
            let range = (batch.range)(&session.trace())?;
            let extent = session.trace().timeline().extent;
            self.apply(ctx, ViewMessage::Show(range.within(extent)).into());
        }
        let is_loading = picture.batch.is_some()
            && self.shown.as_ref().is_some_and(|session| session.trace().sink().has_requests());
        if now >= *picture.due.get_or_insert(now + SETTLING_SECONDS)
            && !is_loading
            && picture.image.is_none()
        {
            let (sender, image) = crossbeam_channel::bounded(1);
            picture.image = Some(image);
            ctx.request_screenshot(move |image| drop(sender.send(image)));
        }
        let image = picture.image.as_ref().and_then(|image| image.try_recv().ok());
        image.map(|image| write_png(&image, &picture.path)).transpose()
    }
}
