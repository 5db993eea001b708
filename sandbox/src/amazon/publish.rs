//! The parameters of SNS's `Publish`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    Answer,
    accounts::{AWS_ACCOUNT_ID, AWS_REGION},
    apns,
    form::Form,
    provider::{Findings, Verdict, ensure, is_phone_number},
    wns,
};

const MAX_MESSAGE_BYTES: usize = 262_144;
const MAX_SMS_CHARACTERS: usize = 1600;
const MAX_PUSH_BYTES: usize = 4096;
const PLATFORMS: [&str; 4] = ["APNS", "APNS_SANDBOX", "GCM", "WNS"];

/// Each attribute's name and text.
type Attributes<'a> = Vec<(&'a str, &'a str)>;

pub(super) fn invalid(what: &str) -> Answer {
    Answer::new(400, "InvalidParameter").message(format!("Invalid parameter: {what}"))
}

pub(super) fn invalid_number(number: &str) -> Answer {
    invalid(&format!("PhoneNumber Reason: {} is not valid to publish to", number.escape_debug()))
}

pub(super) fn check(form: &Form, findings: &mut Findings) -> Verdict {
    let targets = ["TargetArn", "PhoneNumber", "TopicArn"].map(|name| form.get(name));
    findings.address = targets.into_iter().flatten().next().unwrap_or_default().into();
    let message = form.get("Message").unwrap_or_default();
    findings.content = Some(message.into());
    ensure(!message.is_empty(), || invalid("Empty message"))?;
    ensure(message.len() <= MAX_MESSAGE_BYTES, || invalid("Message too long"))?;
    let is_subject = |text: &str| text.chars().count() < 100 && !text.contains(char::is_control);
    ensure(form.get("Subject").is_none_or(is_subject), || invalid("Subject"))?;
    let attributes = attributes(form)?;

    match targets {
        [Some(arn), None, None] => {
            let platform = platform(arn)?;
            match form.get("MessageStructure") {
                None => check_size(platform, message),
                Some("json") => check_structure(platform, message, &attributes),
                Some(_) => Err(invalid("MessageStructure").into()),
            }
        }
        [None, Some(number), None] => {
            ensure(is_phone_number(number), || invalid_number(number))?;
            ensure(message.chars().count() <= MAX_SMS_CHARACTERS, || invalid("Message too long"))
        }
        [None, None, Some(_)] => {
            Err(Answer::new(404, "NotFound").message("Topic does not exist").into())
        }
        _ => Err(invalid("TopicArn or TargetArn Reason: exactly one target is required").into()),
    }
}

fn platform(arn: &str) -> Verdict<&str> {
    let no_endpoint =
        || invalid("TargetArn Reason: No endpoint found for the target arn specified");
    let ["arn", "aws", "sns", region, account, resource] = *arn.split(':').collect::<Vec<_>>()
    else {
        return Err(invalid("TargetArn Reason: An ARN must have at least 6 elements").into());
    };
    ensure(region == AWS_REGION, || invalid("TargetArn Reason: The ARN is in another region"))?;
    ensure(account == AWS_ACCOUNT_ID, || {
        Answer::new(403, "AuthorizationError")
            .message("User is not authorized to perform: SNS:Publish")
    })?;
    match *resource.split('/').collect::<Vec<_>>() {
        ["endpoint", platform, _, id] if PLATFORMS.contains(&platform) && !id.is_empty() => {
            Ok(platform)
        }
        _ => Err(no_endpoint().into()),
    }
}

fn attributes<'a>(form: &'a Form) -> Verdict<Attributes<'a>> {
    let mut entries = BTreeMap::<_, [&str; 3]>::new();
    for (key, value) in &form.0 {
        let entry =
            key.strip_prefix("MessageAttributes.entry.").and_then(|key| key.split_once('.'));
        let Some((number, part)) = entry else { continue };
        let slot = match part {
            "Name" => 0,
            "Value.DataType" => 1,
            _ => 2,
        };
        entries.entry(number).or_default()[slot] = value;
    }
    let check = |[name, data_type, value]: [&'a str; 3]| {
        let is_typed = matches!(data_type.split('.').next(), Some("String" | "Number" | "Binary"));
        ensure(!name.is_empty() && is_typed && is_allowed(name, value), || {
            Answer::new(400, "ParameterValueInvalid")
                .message(format!("The message attribute {name:?} has an invalid type or value."))
        })?;
        Ok((name, value))
    };
    entries.into_values().map(check).collect()
}

fn is_allowed(name: &str, value: &str) -> bool {
    match name.strip_prefix("AWS.SNS.") {
        _ if value.is_empty() => false,
        Some("SMS.SMSType") => matches!(value, "Transactional" | "Promotional"),
        Some("SMS.SenderID") => {
            value.len() <= 11
                && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        }
        Some("MOBILE.APNS.PRIORITY") => matches!(value, "10" | "5" | "1"),
        Some("MOBILE.APNS.COLLAPSE_ID") => value.len() <= 64,
        Some("MOBILE.WNS.Type") => {
            matches!(value, "wns/toast" | "wns/tile" | "wns/badge" | "wns/raw")
        }
        Some(name) if name.ends_with(".TTL") => value.parse::<u32>().is_ok(),
        _ => true,
    }
}

fn check_size(platform: &str, payload: &str) -> Verdict {
    let limit = if platform == "WNS" { wns::MAX_BYTES } else { MAX_PUSH_BYTES };
    ensure(payload.len() <= limit, || bad_notification(platform, "Notification is too long"))
}

fn check_structure(platform: &str, message: &str, attributes: &Attributes) -> Verdict {
    let entries: BTreeMap<String, Value> = serde_json::from_str(message)
        .map_err(|_| invalid("Message Structure - JSON message body failed to parse"))?;
    // SNS ignores an entry that is not a string, so an object there silently gives way to the default.
    let text = |key| entries.get(key).and_then(Value::as_str);
    let Some(payload) = text(platform) else {
        let default = text("default")
            .ok_or_else(|| invalid("Message Structure - No default entry in JSON message body"))?;
        return check_size(platform, default);
    };
    check_size(platform, payload)?;
    let is_well_formed = if platform == "WNS" {
        let kind = attributes.iter().find(|(name, _)| *name == "AWS.SNS.MOBILE.WNS.Type");
        let kind = kind.map_or("wns/toast", |(_, kind)| kind);
        kind == "wns/raw" || wns::is_xml_for(kind, payload.as_bytes())
    } else {
        apns::is_json_object(payload.as_bytes())
    };
    ensure(is_well_formed, || bad_notification(platform, "Notification is malformed"))
}

fn bad_notification(platform: &str, why: &str) -> Answer {
    invalid(&format!("Message Reason: Invalid notification for protocol {platform}: {why}"))
}
