//! Twilio's webhooks: a message's status, and a text that came in.

use std::borrow::Cow;

use aws_lc_rs::hmac::{self, HMAC_SHA1_FOR_LEGACY_USE_ONLY};
use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use bellwire_schemas::{
    Channel, Digest, Fault, Reason, Reference, Secret, Status, address::Address,
};
use http::HeaderMap;
use url::{Position, Url, form_urlencoded};

use super::{Event, Says, Wish};

pub struct Verifier(hmac::Key);

impl Verifier {
    pub(super) fn new(auth_token: &Secret) -> Self {
        Self(hmac::Key::new(HMAC_SHA1_FOR_LEGACY_USE_ONLY, auth_token.expose().as_bytes()))
    }

    pub(super) fn verify(&self, url: &str, headers: &HeaderMap, body: &[u8]) -> bool {
        let signature = headers.get("x-twilio-signature").and_then(|it| BASE64.decode(it).ok());
        let Some((signature, url)) = signature.zip(Url::parse(url).ok()) else { return false };
        let mut fields: Vec<_> = form_urlencoded::parse(body).collect();
        fields.sort_unstable();
        fields.dedup();
        let fields: String = fields.into_iter().flat_map(|(name, value)| [name, value]).collect();
        // Twilio signs the URL sometimes with its port, and sometimes without.
        let port = url.port_or_known_default().map(|port| format!(":{port}"));
        [String::new()].into_iter().chain(port).any(|port| {
            let signed =
                [&url[..Position::AfterHost], &port, &url[Position::BeforePath..], &fields];
            hmac::verify(&self.0, signed.concat().as_bytes(), &signature).is_ok()
        })
    }
}

fn field<'a>(body: &'a [u8], wanted: &str) -> Option<Cow<'a, str>> {
    form_urlencoded::parse(body).find(|(name, _)| name == wanted).map(|(_, value)| value)
}

/// The steps before the last, such as `sent`, add nothing to `accepted`.
pub(super) fn status(reference: Reference, body: &[u8]) -> Option<Event> {
    let (status, fault) = match &*field(body, "MessageStatus")? {
        "delivered" => (Status::Delivered, None),
        "read" => (Status::Opened, None),
        word @ ("undelivered" | "failed" | "canceled") => {
            let code = field(body, "ErrorCode").filter(|code| !code.is_empty());
            let detail = code.as_deref().unwrap_or(word);
            (Status::Failed, Some(Fault::new(reason(detail), detail)))
        }
        _ => return None,
    };
    Some(Event::result(reference, status, fault))
}

fn reason(code: &str) -> Reason {
    match code.parse().unwrap_or(0) {
        21610 => Reason::SmsStop,
        21211 | 21614 | 21635 | 30006 => Reason::DeadAddress,
        21408 | 21612 | 30004 | 30005 => Reason::BadAddress,
        21606 | 30002 | 30032 | 30034 => Reason::ProviderMisconfigured,
        30001 => Reason::Throttled,
        _ => Reason::Undelivered,
    }
}

/// As at Twilio, a keyword counts only as the whole text. An account with keywords of its own is
/// told what they mean in `OptOutType`.
pub(super) fn reply(body: &[u8]) -> Option<Event> {
    let word = field(body, "OptOutType").filter(|it| !it.is_empty());
    let wish = match &*word.or_else(|| field(body, "Body"))?.trim().to_ascii_uppercase() {
        "STOP" | "STOPALL" | "UNSUBSCRIBE" | "CANCEL" | "END" | "QUIT" | "REVOKE" | "OPTOUT" => {
            Wish::Stop
        }
        "START" | "UNSTOP" | "YES" => Wish::Start,
        _ => return None,
    };
    let address = Address::parse(Channel::Sms, field(body, "From")?.into()).ok()?.digest();
    let id = field(body, "MessageSid").map(|sid| Digest::of_parts(&[sid.as_bytes()]));
    Some(Event { address, says: Says::Wish { wish, id } })
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: &str = "CallSid=CA1234567890ABCDE&Digits=1234&From=%2B14158675309&To=%2B18005551212&Caller=%2B14158675309";

    fn verifies(origin: &str, body: &str, signature: &str) -> bool {
        let headers = [("x-twilio-signature".parse().unwrap(), signature.parse().unwrap())];
        Verifier::new(&Secret::new("12345")).verify(
            &format!("{origin}/myapp.php?foo=1&bar=2"),
            &HeaderMap::from_iter(headers),
            body.as_bytes(),
        )
    }

    #[test]
    fn the_vectors_of_twilios_python_library_verify_and_nothing_near_them_does() {
        let repeated = "Sid=CA123&SidAccount=AC123&Digits=5678&Digits=1234";
        for (origin, body, signature) in [
            ("https://mycompany.com", CALL, "RSOYDt4T1cUTdK1PDd93/VVr8B8="),
            ("https://mycompany.com:1234", CALL, "RSOYDt4T1cUTdK1PDd93/VVr8B8="),
            ("http://mycompany.com:1234", CALL, "Zmvh+3yNM1Phv2jhDCwEM3q5ebU="),
            ("https://mycompany.com", CALL, "kvajT1Ptam85bY51eRf/AJRuM3w="),
            ("http://mycompany.com", CALL, "0ZXoZLH/DfblKGATFgpif+LLRf4="),
            ("https://mycompany.com", repeated, "IK+Dwps556ElfBT0I3Rgjkr1wJU="),
        ] {
            assert!(verifies(origin, body, signature), "{signature}");
            assert!(!verifies(origin, &body.replace("=1234", "=1235"), signature));
            assert!(!verifies(origin, &format!("{body}&Body=STOP"), signature));
            assert!(!verifies(&origin.replace("my", "our"), body, signature));
            assert!(!verifies(origin, body, ""));
        }
    }

    #[test]
    fn only_a_whole_keyword_is_a_wish() {
        for (fields, expected) in [
            ("Body=+sToP%0A", Some(Wish::Stop)),
            ("Body=Unstop", Some(Wish::Start)),
            ("Body=stop+please", None),
            ("Body=ARRET&OptOutType=STOP", Some(Wish::Stop)),
            ("Body=END&OptOutType=HELP", None),
            ("MessageStatus=delivered", None),
        ] {
            let event = reply(format!("From=%2B84901234567&{fields}").as_bytes());
            let address = Digest::of_address("+84901234567");
            let expected =
                expected.map(|wish| Event { address, says: Says::Wish { wish, id: None } });
            assert_eq!(event, expected, "{fields}");
        }
    }
}
