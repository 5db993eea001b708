//! A short-lived credential, and what follows when the provider refuses it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use bellwire_schemas::{Millis, Verdict};
use http::{HeaderValue, header::InvalidHeaderValue};

use super::misconfigured;

/// A header's value that `Debug` hides.
pub fn secret_header(text: String) -> Result<HeaderValue, InvalidHeaderValue> {
    let mut value = HeaderValue::try_from(text)?;
    value.set_sensitive(true);
    Ok(value)
}

pub struct Bearer<Credential = HeaderValue> {
    /// Usually the value of `authorization`.
    pub credential: Credential,
    pub issued_at: Millis,
    /// Until then a refusal blames the settings, since renewing has just been tried.
    on_trial_until: Option<Millis>,
    refused: AtomicBool,
}

impl<Credential> Bearer<Credential> {
    /// `trial` is the least time between two renewals that refusals force.
    pub fn succeeding(
        previous: Option<&Self>,
        credential: Credential,
        now: Millis,
        trial: Duration,
    ) -> Arc<Self> {
        let on_trial_until = previous.is_some_and(Self::was_refused).then(|| now + trial);
        Arc::new(Self { credential, issued_at: now, on_trial_until, refused: false.into() })
    }

    pub fn was_refused(&self) -> bool {
        self.refused.load(Relaxed)
    }

    /// The verdict on a request that the provider turned down because of this credential.
    pub fn refuse(&self, sent_at: Millis, detail: &str) -> Verdict {
        if self.on_trial_until.is_some_and(|until| sent_at < until) {
            return misconfigured(detail);
        }
        self.refused.store(true, Relaxed);
        Verdict::Resend
    }
}
