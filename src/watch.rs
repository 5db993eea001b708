//! Waits for what was sent to reach a final status, for `send --wait` and `dev`.

use std::time::Duration;

use anyhow::Result;
use bellwire_schemas::{Millis, Name, Notification, Receipt, Status};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, sleep};

use crate::client::Client;

const LOOK_UPS_AT_ONCE: usize = 16;

/// One id that has been sent.
pub struct Sent {
    pub service: Name,
    pub id: Name,
    pub users: Vec<Name>,
    /// The fewest to wait for.
    pub receipts: usize,
    /// By the server's clock. An older receipt is of an earlier request with this id.
    pub since: Millis,
}

impl Sent {
    fn fresh<'a>(&self, notification: &'a Notification) -> impl Iterator<Item = &'a Receipt> {
        notification.receipts.iter().filter(|receipt| receipt.at >= self.since)
    }

    /// A status is the best among the id's people, so a bad one stands only once all are heard of.
    fn is_settled(&self, notification: &Notification) -> bool {
        let is_heard_of = |user| self.fresh(notification).any(|it| it.user.as_ref() == Some(user));
        !notification.status.is_pending()
            && self.fresh(notification).count() >= self.receipts
            && (was_sent(notification.status) || self.users.iter().all(is_heard_of))
    }

    /// Whether the settled status is an earlier request's, this one having been dropped.
    pub fn was_repeat(&self, notification: &Notification) -> bool {
        self.fresh(notification).all(|receipt| receipt.status == Status::Duplicate)
    }
}

pub fn was_sent(status: Status) -> bool {
    status <= Status::Accepted
}

pub enum End {
    Settled(Notification),
    /// With what was last seen.
    TimedOut(Option<Notification>),
}

/// Reports each id once. Each is looked up at least once after `patience` has run out.
pub async fn watch(
    client: &Client,
    mut waiting: Vec<Sent>,
    patience: Duration,
    mut report: impl FnMut(&Sent, End) -> Result<()>,
) -> Result<()> {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(20));
    while !waiting.is_empty() {
        sleep(pause.min(patience.saturating_sub(started.elapsed()))).await;
        pause = (pause * 3 / 2).min(Duration::from_secs(1));
        let is_last = started.elapsed() >= patience;
        let mut answers = stream::iter(std::mem::take(&mut waiting))
            .map(async |sent| {
                anyhow::Ok((client.notification(&sent.service, &sent.id).await?, sent))
            })
            .buffered(LOOK_UPS_AT_ONCE);
        while let Some((found, sent)) = answers.try_next().await? {
            match found {
                Some(found) if sent.is_settled(&found) => report(&sent, End::Settled(found))?,
                found if is_last => report(&sent, End::TimedOut(found))?,
                _ => waiting.push(sent),
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SENT_AT: i64 = 100;

    fn sent() -> Sent {
        let users = vec!["a".into(), "b".into()];
        Sent { service: "s".into(), id: "i".into(), users, receipts: 1, since: Millis(SENT_AT) }
    }

    fn found(status: &str, receipts: &[(&str, &str, i64)]) -> Notification {
        let receipt = |(user, status, at): &(&str, &str, i64)| {
            json!({ "event_id": "", "service": "s", "id": "i", "category": "c", "lane": "normal",
                "user": user, "status": status, "attempt": 1, "delivery_tracked": false,
                "at": Millis(*at) })
        };
        let receipts: Vec<_> = receipts.iter().map(receipt).collect();
        let notification = json!({ "service": "s", "id": "i", "category": "c", "lane": "normal",
            "status": status, "taken_at": Millis(0), "receipts": receipts });
        serde_json::from_value(notification).unwrap()
    }

    #[test]
    fn one_persons_failure_waits_for_the_others() {
        let (a, b) = (("a", "failed", SENT_AT), ("b", "failed", SENT_AT));
        assert!(!sent().is_settled(&found("failed", &[a])));
        assert!(!sent().is_settled(&found("deferred", &[a, ("b", "deferred", SENT_AT)])));
        assert!(sent().is_settled(&found("failed", &[a, b])));
    }

    #[test]
    fn an_earlier_request_is_not_taken_for_this_one() {
        let earlier = ("a", "accepted", SENT_AT - 1);
        assert!(!sent().is_settled(&found("accepted", &[earlier])));
        let repeated = found("accepted", &[earlier, ("a", "duplicate", SENT_AT)]);
        assert!(sent().is_settled(&repeated) && sent().was_repeat(&repeated));
        assert!(!sent().was_repeat(&found("accepted", &[earlier, ("a", "accepted", SENT_AT)])));
    }
}
