//! Reads the folder of templates.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use bellwire_processors::Templates;
use walkdir::{DirEntry, WalkDir};

/// Hidden files are an editor's, a version control system's, or the links behind a ConfigMap.
fn walk(folder: &Path) -> impl Iterator<Item = walkdir::Result<DirEntry>> {
    let is_hidden = |name: &str| name.starts_with('.') || name.ends_with('~');
    let all = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    all.filter_entry(move |it| it.depth() == 0 || !is_hidden(&it.file_name().to_string_lossy()))
}

/// Its files and folders: a folder changes when a file is added.
pub fn paths(folder: &Path) -> Vec<PathBuf> {
    walk(folder).flatten().map(DirEntry::into_path).collect()
}

pub fn load(folder: &Path) -> Result<Templates> {
    let mut texts = Vec::new();
    for entry in walk(folder) {
        let path = entry.context("server.templates_dir")?.into_path();
        if path.is_dir() {
            continue;
        }
        let text =
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let name = path.strip_prefix(folder)?.to_string_lossy().into_owned();
        texts.push((name, text.trim_start_matches('\u{feff}').to_owned()));
    }
    Ok(Templates::new(texts)?)
}
