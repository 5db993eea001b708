//! SNS's Query protocol: `Publish`, and the two pages that an envelope links to.

use bytes::Bytes;
use http::{Method, Response};
use openssl::pkey::{PKey, Private};
use quick_xml::escape::escape;
use ring::digest::{SHA256, digest};

use super::{publish, sigv4};
use crate::{
    Answer, CallbackCounters, Credentials, SnsAccount,
    credentials::Folder,
    form::Form,
    provider::{
        Findings, Request, Session, StandIn, Verdict, ensure, set_header, typed_reply, uuid,
    },
};

pub(crate) struct Sns {
    pub account: SnsAccount,
    pub(super) signing_key: PKey<Private>,
    certificate: Bytes,
}

impl Sns {
    pub fn new(account: SnsAccount, folder: &Folder) -> anyhow::Result<Self> {
        let (signing_key, certificate) = folder.sns_signer()?;
        Ok(Self { account, signing_key, certificate: certificate.into() })
    }

    pub(super) fn subscription_token(&self, topic_arn: &str) -> String {
        hex::encode(digest(
            &SHA256,
            [topic_arn, &self.account.secret_access_key].concat().as_bytes(),
        ))
    }

    /// Answers a GET, which needs no signature.
    pub fn page(&self, request: &Request, counters: &mut CallbackCounters) -> Response<Bytes> {
        let uri = &request.head.uri;
        if self.account.signing_cert_url.strip_prefix(&self.account.endpoint) == Some(uri.path()) {
            counters.certificate_fetches += 1;
            return typed_reply("text/plain", self.certificate.clone());
        }
        let query = Form::parse(uri.query().unwrap_or_default().as_bytes());
        let topic_arn = query.get("TopicArn").unwrap_or_default();
        let answer = if query.get("Action") != Some("ConfirmSubscription") {
            Answer::new(404, "NotFound")
        } else if query.get("Token") != Some(&self.subscription_token(topic_arn)) {
            publish::invalid("Token")
        } else {
            counters.confirmations += 1;
            let result =
                format!("<SubscriptionArn>{}:{}</SubscriptionArn>", escape(topic_arn), uuid(1));
            return success(request, "ConfirmSubscription", &result);
        };
        let mut reply = self.refuse(request, &answer);
        answer.apply(&mut reply);
        reply
    }
}

impl StandIn for Sns {
    fn check(
        &self,
        request: &Request,
        _: &mut Session,
        now: i64,
        findings: &mut Findings,
    ) -> Verdict {
        let form = Form::of(request);
        let validity = publish::check(&form, findings);
        sigv4::verify(request, &self.account, "sns", now)?;
        let is_publish = request.head.method == Method::POST
            && form.get("Action") == Some("Publish")
            && form.get("Version") == Some("2010-03-31");
        ensure(is_publish, || {
            Answer::new(400, "InvalidAction")
                .message("The sandbox has only Publish, in version 2010-03-31.")
        })?;
        validity
    }

    fn accept(&self, request: &Request, _: &Findings) -> Response<Bytes> {
        success(request, "Publish", &format!("<MessageId>{}</MessageId>", uuid(request.serial)))
    }

    fn refuse(&self, request: &Request, answer: &Answer) -> Response<Bytes> {
        let (party, usual_code) = if answer.status < 500 {
            ("Sender", "InvalidParameter")
        } else {
            ("Receiver", "InternalError")
        };
        let code = escape(answer.reason.as_deref().unwrap_or(usual_code));
        let message = answer.message.as_deref().map_or(code.clone(), escape);
        xml_reply(request, "ErrorResponse", |request_id| {
            format!(
                "<Error><Type>{party}</Type><Code>{code}</Code><Message>{message}</Message></Error>{request_id}"
            )
        })
    }

    fn message_id(&self, serial: u64) -> Option<String> {
        Some(uuid(serial))
    }

    fn dead_address(&self, address: &str) -> Answer {
        if address.starts_with('+') {
            return publish::invalid_number(address);
        }
        Answer::new(400, "EndpointDisabled").message("Endpoint is disabled")
    }

    fn over_rate_limit(&self) -> Answer {
        Answer::new(400, "Throttling").message("Rate exceeded")
    }

    fn bad_credentials(&self, state: Credentials) -> Answer {
        sigv4::bad_credentials(state)
    }
}

fn success(request: &Request, action: &str, result: &str) -> Response<Bytes> {
    xml_reply(request, &format!("{action}Response"), |request_id| {
        format!(
            "<{action}Result>{result}</{action}Result><ResponseMetadata>{request_id}</ResponseMetadata>"
        )
    })
}

/// `content` is given the `RequestId` element to place.
fn xml_reply(
    request: &Request,
    root: &str,
    content: impl FnOnce(&str) -> String,
) -> Response<Bytes> {
    // It differs from the message's id, so that a client cannot mistake one for the other unnoticed.
    let id = uuid(!request.serial);
    let content = content(&format!("<RequestId>{id}</RequestId>"));
    let body =
        format!(r#"<{root} xmlns="http://sns.amazonaws.com/doc/2010-03-31/">{content}</{root}>"#);
    let mut reply = typed_reply("text/xml", body);
    set_header(&mut reply, "x-amzn-requestid", &id);
    reply
}
