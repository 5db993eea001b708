//! What HTTP/1 and HTTP/2 providers have in common: the `endpoint` setting, and replies.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, ensure};
use bellwire_schemas::{Fault, Millis, Reason, Verdict};
use bytes::Bytes;
use http::{HeaderMap, StatusCode, header::RETRY_AFTER};
use url::{Position, Url};

/// Less than an HTTP/2 stream's window, so a body never waits for the window to be reopened.
pub const LONGEST_BODY: usize = 16 * 1024;
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(1);

/// Checks the URL in the setting called `key`.
pub fn check_url(key: &str, url: &Url, schemes: &[&str]) -> Result<()> {
    let allowed = schemes.join(":// or ");
    ensure!(schemes.contains(&url.scheme()), "`{key}` must start with {allowed}://");
    ensure!(
        url[Position::BeforeUsername..Position::BeforeHost].is_empty()
            && url[Position::AfterPath..].is_empty(),
        "`{key}` takes no user name, query or fragment"
    );
    Ok(())
}

/// The HTTPS URL in the setting called `key`, or else the real service's.
pub fn https_url(key: &str, configured: Option<&Url>, default: &str) -> Result<Url> {
    let url = configured.cloned().map_or_else(|| default.parse(), Ok)?;
    check_url(key, &url, &["https"])?;
    Ok(url)
}

pub struct Reply<Extra> {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Only the start of a long one.
    pub body: Bytes,
    /// What only one version of the protocol has.
    pub extra: Extra,
}

impl<Extra> Reply<Extra> {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// `Retry-After`, whether in seconds or as a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let text = self.header(RETRY_AFTER.as_str())?;
        let wait = text.parse().map(Duration::from_secs).ok().or_else(|| {
            let date = httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH).ok()?;
            Some((Millis(0) + date).since(Millis::now()))
        });
        Some(wait?.min(LONGEST_RETRY_AFTER))
    }

    /// Stands in for the provider's own code in a reply that has none.
    pub fn status_in_words(&self) -> String {
        format!("HTTP {}", self.status.as_u16())
    }

    /// This message waits, for as long as the reply asks.
    pub fn retry(&self, reason: Reason, detail: &str) -> Verdict {
        Verdict::Retry { fault: Fault::new(reason, detail), not_before: self.retry_after() }
    }

    /// Every message waits, for as long as the reply asks or else for `usual`.
    pub fn throttle(&self, detail: &str, usual: Duration) -> Verdict {
        super::throttle(detail, self.retry_after().unwrap_or(usual))
    }
}
