//! What SNS says of a platform endpoint, and SES of a mail.

use bellwire_schemas::{Channel, Digest, Fault, Name, Reason, Rejection, Status, address::Address};
use serde::Deserialize;

use super::envelope::Envelope;
use crate::callbacks::{Attempt, Event, Says, Wish};

/// The fields of both services. SES names its kind in two ways, so its sections tell it instead.
#[derive(Deserialize)]
struct Notice {
    #[serde(rename = "EndpointArn")]
    endpoint: Option<String>,
    #[serde(rename = "FailureType")]
    failure: Option<Name>,
    #[serde(rename = "MessageId")]
    message_id: Option<Name>,
    #[serde(rename = "Time")]
    time: Option<Name>,
    mail: Option<Mail>,
    bounce: Option<Bounce>,
    complaint: Option<Complaint>,
    delivery: Option<Delivery>,
    reject: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mail {
    message_id: Name,
    timestamp: Option<Name>,
    #[serde(default)]
    destination: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bounce {
    bounce_type: Name,
    bounce_sub_type: Name,
    bounced_recipients: Vec<Recipient>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Complaint {
    complained_recipients: Vec<Recipient>,
    complaint_feedback_type: Option<Name>,
    feedback_id: Option<Name>,
}

#[derive(Deserialize)]
struct Delivery {
    recipients: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Recipient {
    email_address: String,
}

pub fn events_in_envelope(body: &[u8]) -> Result<Vec<Event>, Rejection> {
    let envelope =
        Envelope::read(body).ok_or_else(|| Rejection::unreadable("it is no envelope"))?;
    events(envelope.message.as_bytes())
}

/// Kinds that change no status, such as `EndpointCreated` and `Send`, give none.
pub fn events(message: &[u8]) -> Result<Vec<Event>, Rejection> {
    // The parser's own words could quote an address.
    let notice: Notice = serde_json::from_slice(message)
        .map_err(|_| Rejection::unreadable("the message is no event of SNS or SES"))?;
    let Notice { endpoint, failure, message_id, time, mail, bounce, complaint, delivery, reject } =
        notice;
    let result = |provider_id, time: Option<Name>, fault: Option<Fault>| Says::Result {
        of: Attempt::Named { provider_id, at: time.and_then(|it| it.parse().ok()) },
        status: if fault.is_some() { Status::Failed } else { Status::Delivered },
        fault,
    };
    if let (Some(endpoint), Some(failure), Some(id)) = (endpoint, failure, message_id) {
        let says = result(id, time, Some(Fault::new(push_reason(&failure), &failure)));
        return Ok(vec![Event { address: Digest::of_address(&endpoint), says }]);
    }

    let Some(Mail { message_id, timestamp, destination }) = mail else { return Ok(Vec::new()) };
    let addresses = |list: Vec<Recipient>| list.into_iter().map(|it| it.email_address).collect();
    let (addresses, says): (Vec<_>, _) = if let Some(bounce) = bounce {
        let fault = bounce.fault();
        (addresses(bounce.bounced_recipients), result(message_id, timestamp, Some(fault)))
    } else if let Some(complaint) = complaint.filter(Complaint::is_about_spam) {
        let id = Digest::of_parts(&[complaint.feedback_id.unwrap_or(message_id).as_bytes()]);
        let says = Says::Wish { wish: Wish::OptOut(None), id: Some(id) };
        (addresses(complaint.complained_recipients), says)
    } else if let Some(delivery) = delivery {
        (delivery.recipients, result(message_id, timestamp, None))
    } else if reject.is_some() {
        (destination, result(message_id, timestamp, Some(Fault::new(Reason::BadPayload, "Reject"))))
    } else {
        return Ok(Vec::new());
    };
    let addresses = addresses.into_iter().flat_map(|text| Address::parse(Channel::Email, text));
    Ok(addresses.map(|it| Event { address: it.digest(), says: says.clone() }).collect())
}

fn push_reason(failure: &str) -> Reason {
    match failure {
        "InvalidPlatformToken" | "EndpointDisabled" => Reason::DeadAddress,
        "InvalidNotification" => Reason::BadPayload,
        "InvalidCredentials" => Reason::ProviderMisconfigured,
        "Throttled" => Reason::Throttled,
        "DependencyUnavailable" | "UnexpectedFailure" => Reason::ProviderError,
        "NotificationTTLExpired" => Reason::LifetimeOver,
        _ => Reason::Undelivered,
    }
}

impl Bounce {
    fn fault(&self) -> Fault {
        let Self { bounce_type, bounce_sub_type, .. } = self;
        let reason = match (bounce_type.as_str(), bounce_sub_type.as_str()) {
            ("Permanent", "General" | "NoEmail" | "Suppressed" | "OnAccountSuppressionList") => {
                Reason::DeadAddress
            }
            (_, "MessageTooLarge") => Reason::PayloadTooLarge,
            (_, "ContentRejected" | "AttachmentRejected") => Reason::BadPayload,
            _ => Reason::Undelivered,
        };
        Fault::new(reason, &format!("{bounce_type}/{bounce_sub_type}"))
    }
}

impl Complaint {
    fn is_about_spam(&self) -> bool {
        self.complaint_feedback_type.as_deref() != Some("not-spam")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(section: &str, content: Value) -> Vec<Event> {
        let mail = json!({"messageId": "m1", "destination": ["an@example.com"]});
        events(json!({"eventType": "any", "mail": mail, section: content}).to_string().as_bytes())
            .unwrap()
    }

    #[test]
    fn a_bounce_is_about_each_of_its_recipients_however_they_are_spelt() {
        let spellings = ["An <AN@example.com>", "no address", "bo@example.com"];
        let recipients = spellings.map(|it| json!({"emailAddress": it}));
        for (kind, subtype, expected) in [
            ("Permanent", "NoEmail", Reason::DeadAddress),
            ("Permanent", "UnsubscribedRecipient", Reason::Undelivered),
            ("Transient", "General", Reason::Undelivered),
            ("Transient", "MessageTooLarge", Reason::PayloadTooLarge),
        ] {
            let bounce = json!({"bounceType": kind, "bounceSubType": subtype,
                "bouncedRecipients": recipients});
            let says = Says::Result {
                of: Attempt::Named { provider_id: "m1".into(), at: None },
                status: Status::Failed,
                fault: Some(Fault::new(expected, &format!("{kind}/{subtype}"))),
            };
            let about = |it| Event { address: Digest::of_address(it), says: says.clone() };
            assert_eq!(read("bounce", bounce), ["an@example.com", "bo@example.com"].map(about));
        }
    }

    #[test]
    fn other_kinds_say_nothing_and_other_text_is_unreadable() {
        assert_eq!(read("reject", json!({"reason": "Bad content"})).len(), 1);
        assert_eq!(read("send", json!({})), []);
        assert_eq!(events(br#"{"EventType": "EndpointCreated", "EndpointArn": "a"}"#), Ok(vec![]));
        assert!(events(b"Hello").is_err());
    }
}
