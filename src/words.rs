//! Statuses and receipts, for people.

use bellwire_schemas::{Notification, Reason, Receipt, Status};

pub fn status(status: Status, reason: Option<Reason>) -> String {
    let meaning = reason.map(Reason::in_words).or(match status {
        Status::Accepted => Some("the provider took it"),
        Status::Queued => {
            Some("taken in, and waiting its turn for a pace, a budget, a quota or a pause")
        }
        Status::Duplicate => Some("a repeat of this id was dropped"),
        _ => None,
    });
    meaning.map_or_else(|| status.to_string(), |meaning| format!("{status}: {meaning}"))
}

pub fn notification(notification: &Notification) -> String {
    let Notification { service, id, category, reason, .. } = notification;
    format!("{service}/{id} ({category})  {}", status(notification.status, *reason))
}

/// Leaves out the time and the notification's name, which listings place differently.
pub fn receipt(receipt: &Receipt) -> String {
    let user = receipt.user.as_ref().map(|user| format!("user {user}"));
    let via = receipt.channel.zip(receipt.provider.as_ref());
    let via = via.map(|(channel, provider)| format!("{channel} via {provider}"));
    let mut outcome = status(receipt.status, receipt.reason);
    if let Some(detail) = receipt.detail.as_ref().filter(|detail| !detail.is_empty()) {
        outcome = format!("{outcome} ({detail})");
    }
    let until = receipt.until.map(|until| format!("until {until}"));
    let attempt = (receipt.attempt > 1).then(|| format!("attempt {}", receipt.attempt));
    [user, via, Some(outcome), until, attempt].into_iter().flatten().collect::<Vec<_>>().join("  ")
}
