//! One file, or several as one audience.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};

use super::{Audience, Entries, Entry, MOST_FILES, Progress, json::Json, table::Table, text::Text};

/// How the formats begin that are often given by mistake.
const OTHER_FORMATS: [(&[u8], &str); 5] = [
    (b"PK\x03\x04", "a workbook or a zip archive"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook"),
    (b"PAR1", "a Parquet file"),
    (b"Obj\x01", "an Avro file"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd"),
];

pub fn read_path(path: &Path) -> Result<Audience> {
    let metadata = fs::metadata(path).with_context(|| cannot_read(path))?;
    if !metadata.is_dir() {
        let file = File::open(path).with_context(|| cannot_read(path))?;
        return read_stream(file, metadata.is_file().then_some(metadata.len()));
    }
    let mut listing = Listing::default();
    list_folder(path, Path::new(""), &mut listing)?;
    read_listing(&path.display().to_string(), listing, |files| {
        files.into_iter().map(|file| {
            let opened = File::open(&file.handle).with_context(|| cannot_read(&file.handle))?;
            Ok((file.name, opened))
        })
    })
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

fn list_folder(folder: &Path, prefix: &Path, listing: &mut Listing<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder).with_context(|| cannot_read(folder))? {
        let entry = entry.with_context(|| cannot_read(folder))?;
        if is_hidden(&entry.file_name().to_string_lossy()) {
            continue;
        }
        let (path, name) = (entry.path(), prefix.join(entry.file_name()));
        let metadata = fs::metadata(&path).with_context(|| cannot_read(&path))?;
        if metadata.is_dir() {
            list_folder(&path, &name, listing)?;
        } else {
            listing.add(&name.to_string_lossy(), metadata.len(), path)?;
        }
    }
    Ok(())
}

/// What systems, spreadsheets and batch jobs leave beside the data.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_', '~']) || matches!(name, "Thumbs.db" | "desktop.ini")
}

pub struct Listed<H> {
    pub name: Arc<str>,
    size: u64,
    pub handle: H,
}

pub struct Listing<H>(Vec<Listed<H>>);

impl<H> Default for Listing<H> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<H> Listing<H> {
    pub fn add(&mut self, name: &str, size: u64, handle: H) -> Result<()> {
        if size > 0 {
            ensure!(self.0.len() < MOST_FILES, "an audience has at most {MOST_FILES} files");
            self.0.push(Listed { name: name.into(), size, handle });
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// `open` is given the files in name order, and opens each when it is asked for.
pub fn read_listing<H, R, I>(
    location: &str,
    Listing(mut files): Listing<H>,
    open: impl FnOnce(Vec<Listed<H>>) -> I,
) -> Result<Audience>
where
    R: Read + Send + 'static,
    I: Iterator<Item = Result<(Arc<str>, R)>> + Send + 'static,
{
    ensure!(!files.is_empty(), "{location} holds no files, other than empty or hidden ones");
    files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    let total = Some(files.iter().map(|file| file.size).sum());
    let progress = Progress { total, ..Progress::default() };
    let series = Series { current: None, rest: open(files), progress: progress.clone() };
    Ok(Audience { entries: Some(Box::new(series)), progress })
}

pub fn read_stream(stored: impl Read + Send + 'static, total: Option<u64>) -> Result<Audience> {
    let progress = Progress { total, ..Progress::default() };
    let entries = read_file(stored, None, &progress)?.context("the audience is empty")?;
    Ok(Audience { entries: Some(entries), progress })
}

/// `None` if the file is blank. Its content tells the format, since a pipe has no name.
fn read_file(
    stored: impl Read + Send + 'static,
    name: Option<Arc<str>>,
    progress: &Progress,
) -> Result<Option<Box<dyn Entries>>> {
    let mut text = Text::new(Counted { stored, progress: progress.clone() }, name)?;
    text.skip(super::text::is_line_break)?;
    let start = text.window().trim_ascii_start();
    if let Some((_, format)) = OTHER_FORMATS.iter().find(|(magic, _)| start.starts_with(magic)) {
        bail!("{}: this is {format}; save it as CSV or JSON, plain or gzip", text.place());
    }
    Ok(match start {
        [] if !text.window_is_full() => None,
        // A title may be in brackets.
        [b'[', first, ..] if first.is_ascii_alphabetic() && !start.starts_with(b"[null") => {
            Some(Box::new(Table::new(text)?))
        }
        [b'[' | b'{', ..] => Some(Box::new(Json::new(text))),
        _ => Some(Box::new(Table::new(text)?)),
    })
}

struct Series<I> {
    current: Option<Box<dyn Entries>>,
    rest: I,
    progress: Progress,
}

impl<R, I> Entries for Series<I>
where
    R: Read + Send + 'static,
    I: Iterator<Item = Result<(Arc<str>, R)>> + Send,
{
    fn next_entry(&mut self) -> Result<Option<Entry>> {
        loop {
            if let Some(file) = &mut self.current
                && let Some(entry) = file.next_entry()?
            {
                return Ok(Some(entry));
            }
            let Some((name, stored)) = self.rest.next().transpose()? else { return Ok(None) };
            self.current = read_file(stored, Some(name), &self.progress)?;
        }
    }
}

struct Counted<R> {
    stored: R,
    progress: Progress,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.stored.read(into).inspect(|length| self.progress.advance(*length))
    }
}
