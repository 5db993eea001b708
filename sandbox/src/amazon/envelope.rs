//! The signed envelopes that SNS sends to subscribers, and the events of SNS and SES inside them.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use openssl::{hash::MessageDigest, sign::Signer};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Sns;
use crate::{
    Callback,
    accounts::{AWS_ACCOUNT_ID, MAIL_EVENTS, PUSH_EVENTS, topic_arn},
    provider::uuid,
    state::now_us,
};

/// Those that an envelope has are signed, in this order.
const SIGNED_FIELDS: [&str; 8] =
    ["Message", "MessageId", "Subject", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SignatureVersion {
    /// RSA with SHA-1.
    #[default]
    #[serde(rename = "1")]
    V1,
    /// RSA with SHA-256.
    #[serde(rename = "2")]
    V2,
}

/// What SNS is to sign. Whatever is changed here still gets a valid signature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// `Notification`, `SubscriptionConfirmation` or `UnsubscribeConfirmation`.
    pub kind: String,
    pub topic_arn: String,
    pub subject: Option<String>,
    pub message: String,
    /// Now, to begin with.
    pub timestamp: String,
    pub signature_version: SignatureVersion,
}

fn now() -> String {
    format!("{:.3}", Timestamp::now())
}

impl Envelope {
    pub fn notification(topic_arn: &str, message: impl Into<String>) -> Self {
        Self {
            kind: "Notification".into(),
            topic_arn: topic_arn.into(),
            subject: None,
            message: message.into(),
            timestamp: now(),
            signature_version: SignatureVersion::default(),
        }
    }

    pub fn subscription_confirmation(topic_arn: &str) -> Self {
        let message = format!(
            "You have chosen to subscribe to the topic {topic_arn}.\nTo confirm the subscription, visit the SubscribeURL included in this message."
        );
        Self { kind: "SubscriptionConfirmation".into(), ..Self::notification(topic_arn, message) }
    }

    /// `failure_type` is `InvalidPlatformToken`, for one.
    pub fn delivery_failure(endpoint_arn: &str, message_id: &str, failure_type: &str) -> Self {
        let application = endpoint_arn.rsplit_once('/').unwrap_or_default().0;
        let event = json!({
            "DeliveryAttempts": 1,
            "EndpointArn": endpoint_arn,
            "EventType": "DeliveryFailure",
            "FailureMessage": match failure_type {
                "InvalidPlatformToken" => "Platform token associated with the endpoint is not valid",
                "EndpointDisabled" => "Endpoint is disabled",
                other => other,
            },
            "FailureType": failure_type,
            "MessageId": message_id,
            "Resource": application.replacen(":endpoint/", ":app/", 1),
            "Service": "SNS",
            "Time": now(),
        });
        let subject = Some("DeliveryFailure event message".into());
        Self { subject, ..Self::notification(&topic_arn(PUSH_EVENTS), event.to_string()) }
    }

    /// `message_id` is the one in the SMTP reply. The types are `Permanent` and `General`, for one.
    pub fn bounce(recipient: &str, message_id: &str, bounce_type: &str, subtype: &str) -> Self {
        let (status, diagnosis) = match bounce_type {
            "Permanent" => ("5.1.1", "smtp; 550 5.1.1 user unknown"),
            _ => ("4.4.7", "smtp; 554 4.4.7 Message expired"),
        };
        let bounced = json!({"emailAddress": recipient, "action": "failed", "status": status, "diagnosticCode": diagnosis});
        let details = json!({
            "bounceType": bounce_type,
            "bounceSubType": subtype,
            "bouncedRecipients": [bounced],
            "feedbackId": uuid(now_us()),
            "reportingMTA": "dsn; mail.example.com",
        });
        Self::mail_event("Bounce", details, recipient, message_id)
    }

    /// `feedback_type` is `abuse` or `not-spam`, for two.
    pub fn complaint(recipient: &str, message_id: &str, feedback_type: &str) -> Self {
        let details = json!({
            "complainedRecipients": [{"emailAddress": recipient}],
            "complaintFeedbackType": feedback_type,
            "complaintSubType": null,
            "feedbackId": uuid(now_us()),
        });
        Self::mail_event("Complaint", details, recipient, message_id)
    }

    pub fn delivery(recipient: &str, message_id: &str) -> Self {
        let details = json!({
            "recipients": [recipient],
            "processingTimeMillis": 500,
            "smtpResponse": "250 2.0.0 OK",
            "reportingMTA": "mail.example.com",
        });
        Self::mail_event("Delivery", details, recipient, message_id)
    }

    fn mail_event(kind: &str, mut details: Value, recipient: &str, message_id: &str) -> Self {
        details["timestamp"] = now().into();
        let mail = json!({
            "timestamp": now(),
            "messageId": message_id,
            "source": "hello@example.com",
            "sendingAccountId": AWS_ACCOUNT_ID,
            "destination": [recipient],
        });
        let event = json!({"notificationType": kind, kind.to_lowercase(): details, "mail": mail});
        Self::notification(&topic_arn(MAIL_EVENTS), event.to_string())
    }
}

impl Sns {
    pub fn callback(
        &self,
        url: &str,
        envelope: &Envelope,
        serial: u64,
    ) -> anyhow::Result<Callback> {
        let Envelope { kind, topic_arn, subject, message, timestamp, signature_version } = envelope;
        let (id, endpoint) = (uuid(serial), &self.account.endpoint);
        let subscription = format!("{topic_arn}:{}", uuid(1));
        let mut headers = vec![
            ("content-type", "text/plain; charset=UTF-8"),
            ("user-agent", "Amazon Simple Notification Service Agent"),
            ("x-amz-sns-message-type", kind),
            ("x-amz-sns-message-id", &id),
            ("x-amz-sns-topic-arn", topic_arn),
        ];
        let mut body = json!({
            "Type": kind,
            "MessageId": id,
            "TopicArn": topic_arn,
            "Message": message,
            "Timestamp": timestamp,
            "SignatureVersion": signature_version,
            "SigningCertURL": self.account.signing_cert_url,
        });
        if kind == "Notification" {
            headers.push(("x-amz-sns-subscription-arn", &subscription));
            body["UnsubscribeURL"] =
                format!("{endpoint}/?Action=Unsubscribe&SubscriptionArn={subscription}").into();
            if let Some(subject) = subject {
                body["Subject"] = subject.as_str().into();
            }
        } else {
            let token = self.subscription_token(topic_arn);
            body["SubscribeURL"] = format!(
                "{endpoint}/?Action=ConfirmSubscription&TopicArn={topic_arn}&Token={token}"
            )
            .into();
            body["Token"] = token.into();
        }

        let digest = match signature_version {
            SignatureVersion::V1 => MessageDigest::sha1(),
            SignatureVersion::V2 => MessageDigest::sha256(),
        };
        let line = |name: &&str| Some(format!("{name}\n{}\n", body[name].as_str()?));
        let signed: String = SIGNED_FIELDS.iter().filter_map(line).collect();
        let signature =
            Signer::new(digest, &self.signing_key)?.sign_oneshot_to_vec(signed.as_bytes())?;
        body["Signature"] = BASE64_STANDARD.encode(signature).into();
        Ok(Callback::new(url, &headers, format!("{body:#}")))
    }
}
