//! The rows of an audience, as the client reads them and the server takes them.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Name, To};

/// Where a row came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// Only where the source has several files.
    pub file: Option<Arc<str>>,
    /// The line on which the row starts, from 1. In a query's result, the row's number.
    pub line: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{file}:{}", self.line),
            None => write!(f, "line {}", self.line),
        }
    }
}

/// One person. Addresses are as written: [`Person::new`](crate::Person::new) checks them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub place: Place,
    pub to: To,
    /// The other columns that have a value.
    pub vars: Vec<(Name, String)>,
}

/// A row that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BadRow {
    pub place: Place,
    /// The column at fault; empty if it is the row as a whole.
    pub field: String,
    pub problem: String,
}

impl fmt::Display for BadRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { place, field, problem } = self;
        write!(f, "{place}: {field}{}{problem}", if field.is_empty() { "" } else { ": " })
    }
}
