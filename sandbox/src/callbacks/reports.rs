//! Scripted callbacks: which accepted messages get one, and its way to the customer.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use anyhow::Context;
use parking_lot::Mutex;
use reqwest::Client;
use tokio::{
    sync::{Notify, Semaphore},
    task::spawn_blocking,
    time::{Instant, sleep, sleep_until},
};

use super::{Callback, loopback_url, post};
use crate::{Callbacks, Envelope, Provider, provider::Findings, state::State};

const MAX_WAITING: usize = 1_000_000;
const MAX_POSTS_AT_ONCE: usize = 64;
/// SNS waits 20 seconds, which would only make tests slow.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// One provider's reports, oldest first.
#[derive(Default)]
pub(crate) struct Outbox {
    waiting: Mutex<VecDeque<Report>>,
    added: Notify,
}

struct Report {
    due: Instant,
    address: String,
    serial: u64,
    fate: Fate,
    /// Its `url` is the one to call.
    script: Callbacks,
}

#[derive(Clone, Copy)]
enum Fate {
    Delivered,
    Dead,
    /// For the script's `reason`.
    Failed,
}

/// SNS reports on texts only to CloudWatch.
fn is_reportable(provider: Provider, address: &str) -> bool {
    provider != Provider::Sns || address.starts_with("arn:")
}

impl State {
    pub fn will_report(&self, provider: Provider, address: &str) -> bool {
        is_reportable(provider, address)
            && self.desk(provider).player.lock().behaviour.callbacks.is_some()
    }

    pub fn schedule_report(&self, provider: Provider, findings: &mut Findings, serial: u64) {
        let (desk, address) = (self.desk(provider), &findings.address);
        let player = &mut *desk.player.lock();
        let Some(script) =
            player.behaviour.callbacks.as_ref().filter(|_| is_reportable(provider, address))
        else {
            return;
        };
        player.reportable += 1;
        let fate = match script.fail_every {
            _ if provider.is_dead(address) => Fate::Dead,
            Some(nth) if player.reportable.is_multiple_of(nth) => Fate::Failed,
            _ if script.delivered => Fate::Delivered,
            _ => return,
        };
        let mut script = script.clone();
        script.url = findings.callback_url.take().or(script.url);
        let due = Instant::now() + Duration::from_millis(script.delay_ms.into());
        let mut waiting = desk.outbox.waiting.lock();
        if waiting.len() < MAX_WAITING {
            waiting.push_back(Report { due, address: address.clone(), serial, fate, script });
            desk.outbox.added.notify_one();
        } else {
            self.callback_counters.lock().failed += 1;
        }
    }

    pub fn enqueue(&self, queue_url: &str, body: String) -> anyhow::Result<()> {
        self.stand_ins.sqs.push(queue_url, body, self.next_serial())?;
        self.callback_counters.lock().queued += 1;
        Ok(())
    }

    fn give_up(&self, error: &anyhow::Error) {
        tracing::debug!("sandbox callback failed: {error:#}");
        self.callback_counters.lock().failed += 1;
    }
}

/// Sends one provider's reports as they fall due, for as long as the sandbox runs.
pub(crate) async fn deliver(provider: Provider, client: Client, state: Arc<State>) {
    let outbox = &state.desk(provider).outbox;
    let slots = Arc::new(Semaphore::new(MAX_POSTS_AT_ONCE));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Some(report) = outbox.waiting.lock().pop_front() else {
            outbox.added.notified().await;
            continue;
        };
        if report.due > Instant::now() {
            sleep_until(report.due).await;
        }
        let (client, state) = (client.clone(), state.clone());
        match report.prepare(provider, &state).await {
            Err(error) => state.give_up(&error),
            Ok(callbacks) if callbacks.is_empty() => {}
            Ok(callbacks) => drop(tokio::spawn(async move {
                for callback in callbacks {
                    match post_with_retries(&client, provider, &callback).await {
                        Ok(()) => state.callback_counters.lock().acknowledged += 1,
                        Err(error) => state.give_up(&error),
                    }
                }
                drop(slot);
            })),
        }
    }
}

/// SNS tries three more times after a 429, a 5xx or no reply. Twilio tries once more, and only after no reply.
async fn post_with_retries(
    client: &Client,
    provider: Provider,
    callback: &Callback,
) -> anyhow::Result<()> {
    let is_twilio = provider == Provider::Twilio;
    let mut result = post(client, callback).await;
    for _ in 0..if is_twilio { 1 } else { 3 } {
        if result.as_ref().is_ok_and(|status| is_twilio || !matches!(status, 429 | 500..)) {
            break;
        }
        sleep(RETRY_PAUSE).await;
        result = post(client, callback).await;
    }
    let status = result?;
    anyhow::ensure!((200..300).contains(&status), "the reply was {status}");
    Ok(())
}

impl Report {
    /// Gives what is to be posted, or puts the report on its queue and gives nothing.
    async fn prepare(
        self,
        provider: Provider,
        state: &Arc<State>,
    ) -> anyhow::Result<Vec<Callback>> {
        let id = state.stand_in(provider).message_id(self.serial).unwrap_or_default();
        let (envelope, queue_url) = match provider {
            Provider::Twilio => return self.statuses(state, &id),
            Provider::Smtp => (self.mail_event(&id), &state.stand_ins.smtp.account.queue_url),
            _ => {
                let failure = self.failure("InvalidPlatformToken").unwrap_or_default();
                (
                    Envelope::delivery_failure(&self.address, &id, failure),
                    &state.stand_ins.sns.account.queue_url,
                )
            }
        };
        let Callbacks { url, raw, signature_version, .. } = self.script;
        if raw {
            return state.enqueue(queue_url, envelope.message).map(|()| Vec::new());
        }
        let (signer, target) = (state.clone(), url.clone().unwrap_or_default());
        let envelope = Envelope { signature_version, ..envelope };
        // An RSA signature takes as long as dozens of requests, which must not wait for it.
        let sign = move || signer.stand_ins.sns.callback(&target, &envelope, signer.next_serial());
        let callback = spawn_blocking(sign).await??;
        match url {
            Some(_) => Ok(vec![callback]),
            None => state.enqueue(queue_url, callback.body).map(|()| Vec::new()),
        }
    }

    /// Why the message failed, if it did.
    fn failure<'a>(&'a self, when_dead: &'a str) -> Option<&'a str> {
        match self.fate {
            Fate::Delivered => None,
            Fate::Dead => Some(when_dead),
            Fate::Failed => Some(self.script.reason.as_deref().unwrap_or(when_dead)),
        }
    }

    fn statuses(&self, state: &State, sid: &str) -> anyhow::Result<Vec<Callback>> {
        let url = self.script.url.as_ref().context("the request had no StatusCallback")?;
        loopback_url(url)?;
        let code = self.failure("30006");
        let status =
            |status, code| state.stand_ins.twilio.status(url, sid, &self.address, status, code);
        Ok(vec![status("sent", None), status(code.map_or("delivered", |_| "undelivered"), code)])
    }

    fn mail_event(&self, id: &str) -> Envelope {
        let Some(reason) = self.failure("Permanent/General") else {
            return Envelope::delivery(&self.address, id);
        };
        match reason.split_once('/').unwrap_or((reason, "General")) {
            ("Complaint", feedback_type) => Envelope::complaint(&self.address, id, feedback_type),
            (bounce_type, subtype) => Envelope::bounce(&self.address, id, bounce_type, subtype),
        }
    }
}
