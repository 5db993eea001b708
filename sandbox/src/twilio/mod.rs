//! Twilio's Messages resource.

mod callbacks;
mod segments;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{Method, Response, StatusCode};
use jiff::Timestamp;
use serde_json::json;
use url::Url;

use crate::{
    Answer, Credentials, TwilioAccount,
    form::Form,
    provider::{Findings, Request, Session, StandIn, Verdict, ensure, is_phone_number, json_reply},
};

const API_VERSION: &str = "2010-04-01";
const MAX_CHARACTERS: usize = 1600;
const MAX_VALIDITY_S: u32 = 36_000;

pub(crate) struct Twilio {
    account: TwilioAccount,
    basic_credentials: String,
    /// Without `.json`.
    messages_path: String,
}

fn sid(serial: u64) -> String {
    format!("SM{serial:032x}")
}

fn refusal(status: u16, code: &str, message: &str) -> impl FnOnce() -> Answer {
    move || Answer::new(status, code).message(message)
}

impl Twilio {
    pub fn new(account: TwilioAccount) -> Self {
        let TwilioAccount { account_sid, auth_token, .. } = &account;
        Self {
            basic_credentials: BASE64_STANDARD.encode(format!("{account_sid}:{auth_token}")),
            messages_path: format!("/{API_VERSION}/Accounts/{account_sid}/Messages"),
            account,
        }
    }

    fn check_sender(&self, form: &Form) -> Verdict {
        let (from, service) = (form.get("From"), form.get("MessagingServiceSid"));
        ensure(
            from.or(service).is_some(),
            refusal(400, "21603", "A 'From' or 'MessagingServiceSid' parameter is required."),
        )?;
        ensure(
            service.is_none_or(|service| service == self.account.messaging_service_sid),
            refusal(400, "21701", "The Messaging Service does not exist."),
        )?;
        ensure(
            from.is_none_or(|from| from == self.account.from),
            refusal(
                400,
                "21606",
                "The 'From' phone number is not a valid, message-capable number of your account.",
            ),
        )
    }
}

impl StandIn for Twilio {
    fn check(
        &self,
        request: &Request,
        _: &mut Session,
        _: i64,
        findings: &mut Findings,
    ) -> Verdict {
        let form = Form::of(request);
        let [to, body] = ["To", "Body"].map(|name| form.get(name).unwrap_or_default());
        findings.address = to.into();
        findings.content = Some(body.into());
        findings.callback_url = form.get("StatusCallback").map(String::from);

        ensure(request.authorization("basic") == Some(&self.basic_credentials), || {
            self.bad_credentials(Credentials::Revoked)
        })?;
        ensure(
            request.head.uri.path().strip_suffix(".json") == Some(&self.messages_path),
            refusal(404, "20404", "The requested resource was not found"),
        )?;
        ensure(request.head.method == Method::POST, refusal(405, "20004", "Method not allowed"))?;
        ensure(!to.is_empty(), refusal(400, "21604", "A 'To' phone number is required."))?;
        ensure(is_phone_number(to), || {
            Answer::new(400, "21211")
                .message(format!("The 'To' number {to} is not a valid phone number."))
        })?;
        self.check_sender(&form)?;
        ensure(!body.is_empty(), refusal(400, "21602", "Message body is required."))?;
        ensure(
            body.chars().count() <= MAX_CHARACTERS,
            refusal(
                400,
                "21617",
                "The concatenated message body exceeds the 1600 character limit.",
            ),
        )?;
        let is_validity =
            |text: &str| text.parse().is_ok_and(|seconds| (1..=MAX_VALIDITY_S).contains(&seconds));
        ensure(
            form.get("ValidityPeriod").is_none_or(is_validity),
            refusal(400, "90007", "Invalid validity period value"),
        )?;
        let is_url =
            |text| Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        ensure(
            form.get("StatusCallback").is_none_or(is_url),
            refusal(400, "21609", "The StatusCallback URL is not a valid URL."),
        )
    }

    fn accept(&self, request: &Request, findings: &Findings) -> Response<Bytes> {
        let (sid, body) = (sid(request.serial), findings.content.as_deref().unwrap_or_default());
        let now = Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S +0000").to_string();
        let mut reply = json_reply(json!({
            "account_sid": self.account.account_sid,
            "api_version": API_VERSION,
            "body": body,
            "date_created": now,
            "date_sent": null,
            "date_updated": now,
            "direction": "outbound-api",
            "error_code": null,
            "error_message": null,
            "from": self.account.from,
            "num_media": "0",
            "num_segments": segments::count(body).to_string(),
            "price": null,
            "price_unit": "USD",
            "sid": sid,
            "status": "queued",
            "to": findings.address,
            "uri": format!("{}/{sid}.json", self.messages_path),
        }));
        *reply.status_mut() = StatusCode::CREATED;
        reply
    }

    fn refuse(&self, _: &Request, answer: &Answer) -> Response<Bytes> {
        // Twilio's general codes are the status plus 20,000.
        let code = answer
            .reason
            .as_ref()
            .and_then(|reason| reason.parse().ok())
            .unwrap_or(20_000 + u32::from(answer.status));
        json_reply(json!({
            "code": code,
            "message": answer.message.as_deref().unwrap_or("The request failed."),
            "more_info": format!("https://www.twilio.com/docs/errors/{code}"),
            "status": answer.status,
        }))
    }

    fn message_id(&self, serial: u64) -> Option<String> {
        Some(sid(serial))
    }

    fn dead_address(&self, address: &str) -> Answer {
        Answer::new(400, "21614")
            .message(format!("'To' number {address} is not a valid mobile number"))
    }

    fn over_rate_limit(&self) -> Answer {
        Answer::new(429, "20429").message("Too Many Requests")
    }

    fn bad_credentials(&self, _: Credentials) -> Answer {
        Answer::new(401, "20003").message("Authenticate")
    }
}
