//! Logs, on standard error.

use std::{
    collections::HashMap,
    env,
    fmt::{Debug, Write},
    io::{self, IsTerminal},
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result};
use parking_lot::Mutex;
use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::{
    EnvFilter, Layer,
    layer::{Context, SubscriberExt},
    util::SubscriberInitExt,
};

const DEFAULT_FILTER: &str = "warn,bellwire=info";
const REPEAT_AFTER: Duration = Duration::from_secs(10);

pub fn start(json: bool) -> Result<()> {
    let chosen = ["BELLWIRE_LOG", "RUST_LOG"]
        .into_iter()
        .find_map(|name| Some((name, env::var(name).ok().filter(|text| !text.is_empty())?)));
    let filter = match chosen {
        Some((name, text)) => EnvFilter::try_new(text).context(name)?,
        None => EnvFilter::new(DEFAULT_FILTER),
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none())
        // Reporting that standard error is closed would panic.
        .log_internal_errors(false);
    let lines = if json { lines.json().boxed() } else { lines.boxed() };
    tracing_subscriber::registry().with(lines).with(KafkaNoise::default()).with(filter).init();
    Ok(())
}

/// In an outage, each of a process's Kafka clients complains several times a second.
#[derive(Default)]
struct KafkaNoise {
    shown_at: Mutex<HashMap<String, Instant>>,
}

impl KafkaNoise {
    fn is_news(&self, text: &str, now: Instant) -> bool {
        // What follows is how long that attempt took.
        let cause = text.split_once(" (after ").map_or(text, |(cause, _)| cause);
        let mut shown_at = self.shown_at.lock();
        shown_at.retain(|_, at| now.duration_since(*at) < REPEAT_AFTER);
        !shown_at.contains_key(cause) && shown_at.insert(cause.into(), now).is_none()
    }
}

impl<S: Subscriber> Layer<S> for KafkaNoise {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let origin = event.metadata();
        // rdkafka's events come through the `log` crate, under that one target.
        let is_kafka = origin.target() == "log" || origin.target().contains("kafka");
        if !is_kafka || *origin.level() > Level::WARN {
            return true;
        }
        let mut text = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| {
            let _ = write!(text, "{value:?} ");
        });
        self.is_news(&text, Instant::now())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_shows_once_in_a_while() {
        let (noise, start) = (KafkaNoise::default(), Instant::now());
        assert!(noise.is_news("Connection refused (after 0ms)", start));
        assert!(!noise.is_news("Connection refused (after 4ms)", start + REPEAT_AFTER / 2));
        assert!(noise.is_news("Invalid username or password", start + REPEAT_AFTER / 2));
        assert!(noise.is_news("Connection refused (after 1ms)", start + REPEAT_AFTER));
    }
}
