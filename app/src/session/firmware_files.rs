//! Reads the files that name a firmware's tasks, and finds those that were not given.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use swoscope_decoder::Comparator;
use swoscope_decoder::firmware::{Elf, Firmware, RticApp, RticVersion, ScopeMarks, Svd};

use crate::base::files;

/// An ELF with full debug info, or the SVD of the largest chip, is far smaller.
const LARGEST_FILE_BYTES: usize = 1 << 30;
/// Only generated source, such as a peripheral access crate, is larger.
const LARGEST_SOURCE_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    Elf,
    Source,
    Svd,
}

impl FileKind {
    /// What a file is by its content, if it is one of these.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        // Reading from a pipe would take the bytes away from whoever opens it next.
        let head = files::head(Some(path).filter(|path| path.is_file())?, 1 << 16).ok()?;
        let text = files::decode(&head);
        if head.starts_with(b"\x7fELF") {
            Some(Self::Elf)
        } else if text.contains('\0') {
            None
        } else if text.trim_start().starts_with('<') && text.contains("<device") {
            Some(Self::Svd)
        } else {
            (text.contains("#[") && (text.contains("fn ") || text.contains("mod ")))
                .then_some(Self::Source)
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FirmwareFiles {
    pub(crate) elf: Option<PathBuf>,
    pub(crate) source: Option<PathBuf>,
    pub(crate) svd: Option<PathBuf>,
}

impl FirmwareFiles {
    pub(crate) fn slot(&mut self, kind: FileKind) -> &mut Option<PathBuf> {
        match kind {
            FileKind::Elf => &mut self.elf,
            FileKind::Source => &mut self.source,
            FileKind::Svd => &mut self.svd,
        }
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.elf, &self.source, &self.svd].into_iter().flatten()
    }

    /// As they can be found from any folder, and be written as text.
    pub(crate) fn to_remember(&self) -> Self {
        let whole = |path: &Option<PathBuf>| {
            path.as_ref()?.canonicalize().ok().filter(|path| path.to_str().is_some())
        };
        Self { elf: whole(&self.elf), source: whole(&self.source), svd: whole(&self.svd) }
    }

    /// When the ELF was last written.
    pub(crate) fn built(&self) -> Option<SystemTime> {
        self.elf.as_ref()?.metadata().ok()?.modified().ok()
    }

    /// `None` when no file is named.
    pub(crate) fn load(&self) -> anyhow::Result<Option<Firmware>> {
        let unusable = |path: &Path| format!("cannot use {}", path.display());
        let mut firmware = Firmware::default();
        if let Some(path) = &self.elf {
            firmware.elf = Some(Elf::parse(&read(path)?).with_context(|| unusable(path))?);
        }
        if let Some(path) = &self.svd {
            firmware.svd =
                Some(Svd::parse(&files::decode(&read(path)?)).with_context(|| unusable(path))?);
        }
        let source = match (&self.source, firmware.elf.as_ref().zip(self.elf.as_ref())) {
            (Some(path), _) => Some(read_app(path)?),
            (None, Some((elf, path))) => find_app(elf, path),
            (None, None) => None,
        };
        if let Some((app, scope)) = source {
            firmware.app = Some(app);
            firmware.scope = scope;
        }
        Ok(self.paths().next().map(|_| firmware))
    }
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let bytes = files::head(path, LARGEST_FILE_BYTES)
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(!bytes.is_empty(), "{} is empty", path.display());
    ensure!(
        bytes.len() < LARGEST_FILE_BYTES,
        "{} is 1 GiB or more, which no firmware's file is",
        path.display()
    );
    Ok(bytes)
}

fn read_app(path: &Path) -> anyhow::Result<(RticApp, Option<ScopeMarks>)> {
    let bytes = read(path)?;
    ensure!(
        (bytes.len() as u64) < LARGEST_SOURCE_BYTES,
        "{} is 4 MiB or more, which no app's source is. Name the file that has #[rtic::app]",
        path.display()
    );
    let source = files::decode(&bytes);
    ensure!(
        !source.contains('\0'),
        "{} is not Rust source. Name the file that has #[rtic::app]",
        path.display()
    );
    let manifest = Manifest::above(path);
    Ok((
        RticApp::parse(&source, &path.to_string_lossy(), manifest.rtic_version()),
        manifest.scope_marks(),
    ))
}

/// Finds a source file that an ELF names: where it was when that was built, and else near the ELF,
/// for a project that has moved or was built with its paths remapped.
pub(crate) fn find_source(file: &str, elf_path: &Path) -> Option<PathBuf> {
    let elf_path = elf_path.canonicalize().ok()?;
    let parts: Vec<_> = file.split(['/', '\\']).filter(|part| !part.is_empty()).collect();
    // A file's name alone could be any project's, unless it lies right beside the ELF.
    let tails = (0..parts.len().saturating_sub(1))
        .map(|skipped| parts[skipped..].iter().collect::<PathBuf>());
    let elf_path = &elf_path;
    let nearby =
        tails.flat_map(|tail| elf_path.ancestors().skip(1).map(move |folder| folder.join(&tail)));
    let beside = parts.last().map(|name| elf_path.with_file_name(name));
    let is_source = |path: &PathBuf| {
        path.metadata().is_ok_and(|meta| meta.is_file() && meta.len() < LARGEST_SOURCE_BYTES)
    };
    std::iter::once(PathBuf::from(file)).chain(nearby).chain(beside).find(is_source)
}

/// The lines of a file that [`find_source`] has found, with spaces for tabs.
pub(crate) fn read_source(path: &Path) -> Vec<String> {
    let text = files::decode(&std::fs::read(path).unwrap_or_default());
    text.lines().map(|line| line.replace('\t', "    ")).collect()
}

fn find_app(elf: &Elf, elf_path: &Path) -> Option<(RticApp, Option<ScopeMarks>)> {
    let own_files = elf.source_files().iter().filter(|file| file.ends_with(".rs"));
    let places = own_files.filter_map(|file| find_source(file, elf_path));
    let has_app = |path: &PathBuf| {
        let source = std::fs::read(path).map(|bytes| files::decode(&bytes)).unwrap_or_default();
        source.lines().map(str::trim).any(|line| {
            !line.starts_with("//") && (line.contains("#[app(") || line.contains("::app("))
        })
    };
    // One that does not parse is still worth its note.
    let apps: Vec<_> = places.filter(has_app).filter_map(|path| read_app(&path).ok()).collect();
    apps.iter().find(|(app, _)| app.is_found()).or(apps.first()).cloned()
}

/// The `Cargo.toml` of a package, and those of the folders above it.
#[derive(Debug, Default)]
pub(crate) struct Manifest(Vec<toml::Table>);

impl Manifest {
    pub(crate) fn above(path: &Path) -> Self {
        let path = std::path::absolute(path).unwrap_or_default();
        Self(path.ancestors().filter_map(|folder| read_toml(&folder.join("Cargo.toml"))).collect())
    }

    /// A key of `[package.metadata.rtic-scope]`, or else of the workspace's.
    pub(crate) fn scope_setting(&self, key: &str) -> Option<i64> {
        let package = self.0.first().and_then(|manifest| manifest.get("package"));
        let tables = package
            .into_iter()
            .chain(self.0.iter().filter_map(|manifest| manifest.get("workspace")));
        tables
            .filter_map(|table| table.get("metadata")?.get("rtic-scope")?.get(key)?.as_integer())
            .next()
    }

    fn scope_marks(&self) -> Option<ScopeMarks> {
        let comparator = |key| self.scope_setting(key)?.try_into().ok().map(Comparator);
        Some(ScopeMarks { enter: comparator("dwt_enter_id")?, exit: comparator("dwt_exit_id")? })
    }

    fn rtic_version(&self) -> Option<RticVersion> {
        let dependencies = self.0.first()?.get("dependencies")?.as_table()?;
        dependencies.iter().find_map(|(name, spec)| {
            match spec.get("package").and_then(|p| p.as_str()).unwrap_or(name) {
                "cortex-m-rtic" => Some(RticVersion::V1),
                "rtic" => Some(RticVersion::V2),
                _ => None,
            }
        })
    }
}

pub(crate) fn read_toml(path: &Path) -> Option<toml::Table> {
    files::decode(&std::fs::read(path).ok()?).parse().ok()
}
