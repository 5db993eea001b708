//! Sorts more bytes than fit in memory into buckets, in one temporary file.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    path::Path,
};

use anyhow::{Context, Result};

const BUFFER: usize = 16 << 10;

#[derive(Clone, Default)]
struct Bucket {
    /// The start and length of each part that is in the file.
    extents: Vec<(u64, usize)>,
    tail: Vec<u8>,
}

pub struct Spill {
    file: File,
    length: u64,
    buckets: Vec<Bucket>,
}

impl Spill {
    /// The file has no name, so nothing is left behind however the process ends.
    pub fn new(folder: &Path, buckets: usize) -> Result<Self> {
        let file = tempfile::tempfile_in(folder)
            .with_context(|| format!("writing in {}", folder.display()))?;
        Ok(Self { file, length: 0, buckets: vec![Bucket::default(); buckets] })
    }

    /// Gives its number.
    pub fn add_bucket(&mut self) -> usize {
        self.buckets.push(Bucket::default());
        self.buckets.len() - 1
    }

    pub fn push(&mut self, bucket: usize, bytes: &[u8]) -> Result<()> {
        let Bucket { extents, tail } = &mut self.buckets[bucket];
        if tail.len() + bytes.len() > BUFFER {
            self.file.seek(SeekFrom::Start(self.length))?;
            self.file.write_all(tail).context("writing a temporary file")?;
            extents.push((self.length, tail.len()));
            self.length += tail.len() as u64;
            tail.clear();
        }
        tail.extend_from_slice(bytes);
        Ok(())
    }

    /// All that was pushed to the bucket, in order.
    pub fn read(&mut self, bucket: usize) -> Result<Vec<u8>> {
        let Bucket { extents, tail } = &self.buckets[bucket];
        let mut bytes =
            Vec::with_capacity(extents.iter().map(|it| it.1).sum::<usize>() + tail.len());
        for &(start, length) in extents {
            self.file.seek(SeekFrom::Start(start))?;
            let end = bytes.len();
            bytes.resize(end + length, 0);
            self.file.read_exact(&mut bytes[end..])?;
        }
        bytes.extend(tail);
        Ok(bytes)
    }

    /// Reads the bucket, and empties it.
    pub fn take(&mut self, bucket: usize) -> Result<Vec<u8>> {
        self.read(bucket).inspect(|_| self.buckets[bucket] = Bucket::default())
    }
}
