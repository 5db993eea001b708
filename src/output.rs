//! All printing. Ids and providers' replies come from elsewhere, so they never steer the terminal.

use std::{
    cell::Cell,
    io::{self, ErrorKind, Write},
    time::Duration,
};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::json;

pub struct Output {
    pub json: bool,
    closed: Cell<bool>,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, closed: Cell::new(false) }
    }

    /// Prints the value with `--json`, and otherwise the lines.
    pub fn show(
        &self,
        value: &impl Serialize,
        lines: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<()> {
        let text = match self.json {
            true => printable(&serde_json::to_string(value)?),
            false => lines.into_iter().map(|line| printable(line.as_ref())).collect(),
        };
        match io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                self.closed.set(true);
                Ok(())
            }
            result => result.context("cannot write to standard output"),
        }
    }

    /// Advice for a person, which `--json` leaves out.
    pub fn say(&self, text: &str) -> Result<()> {
        if self.json { Ok(()) } else { self.show(&(), text.lines()) }
    }

    /// Drawn on standard error, if that is a terminal, and gone once it is dropped.
    pub fn progress(&self, template: &str) -> Result<ProgressBar> {
        let bar = if self.json { ProgressBar::hidden() } else { ProgressBar::no_length() };
        bar.set_style(ProgressStyle::with_template(template)?);
        bar.enable_steady_tick(Duration::from_millis(120));
        Ok(bar)
    }

    /// Whether the reader has left, as `head` does. Only a listing need stop for that.
    pub fn is_closed(&self) -> bool {
        self.closed.get()
    }

    pub fn error(&self, error: &anyhow::Error) {
        let line = match self.json {
            true => json!({ "error": format!("{error:#}") }).to_string(),
            false => format!("error: {error:#}"),
        };
        // There is nowhere left to report a failure.
        let _ = io::stderr().write_all(printable(&line).as_bytes());
    }
}

/// Ends the line, and escapes in a way that keeps JSON's meaning.
pub fn printable(line: &str) -> String {
    let mut text = String::with_capacity(line.len() + 1);
    for c in line.chars() {
        let changes_direction = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match c.is_control() || changes_direction {
            true => text.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => text.push(c),
        }
    }
    text + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped_and_json_keeps_its_meaning() {
        let id = "é\u{1b}[2J\n\u{9b}\u{202e}";
        assert_eq!(printable(id), "é\\u001b[2J\\u000a\\u009b\\u202e\n");
        let line = printable(&json!(id).to_string());
        assert!(!line.contains('\u{9b}'));
        assert_eq!(serde_json::from_str::<String>(&line).unwrap(), id);
    }
}
