//! Reads the folder of templates.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use bellwire_processors::Templates;
use walkdir::WalkDir;

/// Hidden files are an editor's, a version control system's, or the links behind a ConfigMap.
pub fn files(folder: &Path) -> impl Iterator<Item = walkdir::Result<PathBuf>> {
    let is_hidden = |name: &str| name.starts_with('.') || name.ends_with('~');
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let entries = walk
        .filter_entry(move |it| it.depth() == 0 || !is_hidden(&it.file_name().to_string_lossy()));
    entries
        .filter(|entry| entry.as_ref().is_ok_and(|it| it.file_type().is_file()) || entry.is_err())
        .map(|entry| Ok(entry?.into_path()))
}

pub fn load(folder: &Path) -> Result<Templates> {
    let mut texts = Vec::new();
    for path in files(folder) {
        let path = path.context("server.templates_dir")?;
        let text =
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let name = path.strip_prefix(folder)?.to_string_lossy().into_owned();
        texts.push((name, text.trim_start_matches('\u{feff}').to_owned()));
    }
    Ok(Templates::new(texts)?)
}
