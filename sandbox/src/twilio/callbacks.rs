//! Twilio's signed webhooks: a message's status, and a text that came in.

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::hmac;
use url::form_urlencoded::Serializer;

use super::{API_VERSION, Twilio, segments, sid};
use crate::{Callback, form};

impl Twilio {
    pub fn status(
        &self,
        url: &str,
        sid: &str,
        to: &str,
        status: &str,
        error_code: Option<&str>,
    ) -> Callback {
        let mut fields = vec![
            ("SmsStatus", status),
            ("MessageStatus", status),
            ("To", to),
            ("From", self.account.from),
        ];
        fields.extend(error_code.map(|code| ("ErrorCode", code)));
        self.callback(url, sid, &fields)
    }

    /// Has no `OptOutType`, which only accounts with Advanced Opt-Out get.
    pub fn inbound(&self, url: &str, serial: u64, from: &str, text: &str) -> Callback {
        let (sid, segments) = (sid(serial), segments::count(text).to_string());
        let fields = [
            ("SmsMessageSid", &*sid),
            ("SmsStatus", "received"),
            ("Body", text),
            ("To", self.account.from),
            ("From", from),
            ("FromCity", ""),
            ("NumMedia", "0"),
            ("NumSegments", &segments),
        ];
        self.callback(url, &sid, &fields)
    }

    fn callback(&self, url: &str, sid: &str, particular: &[(&str, &str)]) -> Callback {
        let common = [
            ("SmsSid", sid),
            ("MessageSid", sid),
            ("AccountSid", self.account.account_sid),
            ("ApiVersion", API_VERSION),
        ];
        let fields = [particular, &common].concat();
        let body = Serializer::new(String::new()).extend_pairs(&fields).finish();
        let signature = signature(&self.account.auth_token, url, fields);
        Callback::new(
            url,
            &[("content-type", form::MEDIA_TYPE), ("x-twilio-signature", &signature)],
            body,
        )
    }
}

fn signature(auth_token: &str, url: &str, mut fields: Vec<(&str, &str)>) -> String {
    fields.sort_unstable();
    let signed =
        fields.into_iter().fold(url.to_owned(), |signed, (name, value)| signed + name + value);
    let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, auth_token.as_bytes());
    BASE64_STANDARD.encode(hmac::sign(&key, signed.as_bytes()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_the_example_in_twilios_libraries() {
        let fields = vec![
            ("To", "+18005551212"),
            ("Caller", "+14158675309"),
            ("Digits", "1234"),
            ("From", "+14158675309"),
            ("CallSid", "CA1234567890ABCDE"),
        ];
        let url = "https://mycompany.com/myapp.php?foo=1&bar=2";
        assert_eq!(super::signature("12345", url, fields), "RSOYDt4T1cUTdK1PDd93/VVr8B8=");
    }
}
