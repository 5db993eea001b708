//! Template variables on the command line.

use std::{fs::File, io::Read, path::PathBuf};

use anyhow::{Context, Result};
use bellwire_processors::LARGEST_REQUEST;
use bellwire_schemas::{JsonObject, json};
use serde::de::DeserializeOwned;

use crate::text;

#[derive(clap::Args)]
pub struct Vars {
    /// A template variable; may be repeated
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = pair)]
    pairs: Vec<(String, String)>,
    /// Template variables as a JSON object, which --var overrides
    #[arg(long = "vars", value_name = "FILE")]
    vars_file: Option<PathBuf>,
}

impl Vars {
    pub fn read(self) -> Result<Option<JsonObject>> {
        let from_file: Option<JsonObject> = self.vars_file.map(read_json).transpose()?;
        let mut fields = from_file.map(|it| it.fields()).unwrap_or_default();
        fields.extend(self.pairs.into_iter().map(|(name, value)| (name, value.into())));
        Ok((!fields.is_empty()).then(|| fields.into()))
    }
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}

/// A file that holds part of a request.
pub fn read_json<T: DeserializeOwned>(path: PathBuf) -> Result<T> {
    let read = || {
        let (file, mut bytes) = (text::decode(File::open(&path)?), Vec::new());
        let length = file.take(LARGEST_REQUEST as u64 + 1).read_to_end(&mut bytes)?;
        bellwire_topology::check_size(length)?;
        anyhow::Ok(json::read(&bytes)?)
    };
    read().with_context(|| path.display().to_string())
}
