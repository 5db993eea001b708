//! Addresses that are URLs. A request goes wherever one points, so they are read strictly.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use serde::Deserialize;
use url::Url;

use super::BadAddress;

/// How every canonical subscription starts.
const BEFORE_ENDPOINT: &str = r#"{"endpoint":""#;

/// Whether the URL is on the standard port of `domain`, or of a name under it.
pub fn is_under(url: &Url, domain: &str) -> bool {
    let rest = url.domain().and_then(|host| host.strip_suffix(domain));
    url.port().is_none() && rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

fn https_url(text: &str) -> Option<Url> {
    let is_bare = |url: &Url| url.username().is_empty() && url.password().is_none();
    text.parse().ok().filter(|url: &Url| url.scheme() == "https" && is_bare(url))
}

/// A channel URI is sent the access token, so one on any other host would give that away.
pub fn channel_uri(text: &str) -> Result<Url, BadAddress> {
    https_url(text)
        .filter(|url| is_under(url, "notify.windows.com"))
        .ok_or(BadAddress("a WNS channel URI is an https:// URL on notify.windows.com"))
}

/// A browser's push subscription.
pub struct Subscription {
    pub endpoint: Url,
    /// An uncompressed P-256 point.
    pub p256dh: [u8; 65],
    pub auth: [u8; 16],
}

impl Subscription {
    /// Reads what `PushSubscription.toJSON()` gives.
    pub fn parse(json: &str) -> Result<Self, BadAddress> {
        #[derive(Deserialize)]
        struct Written {
            endpoint: String,
            keys: Keys,
        }
        #[derive(Deserialize)]
        struct Keys {
            p256dh: String,
            auth: String,
        }

        let Written { endpoint, keys } = serde_json::from_str(json).map_err(|_| {
            BadAddress("a push subscription has `endpoint`, and `keys` with `p256dh` and `auth`")
        })?;
        Ok(Self {
            endpoint: https_url(&endpoint)
                .filter(|url| !url.as_str().contains(['"', '\\']))
                .ok_or(BadAddress("a subscription's `endpoint` is an https:// URL"))?,
            p256dh: key(&keys.p256dh)
                .filter(|point| point[0] == 4)
                .ok_or(BadAddress("a subscription's `p256dh` is a 65-byte key in base64"))?,
            auth: key(&keys.auth)
                .ok_or(BadAddress("a subscription's `auth` is 16 bytes in base64"))?,
        })
    }

    pub(super) fn canonical(&self) -> String {
        let (auth, p256dh) = (BASE64.encode(self.auth), BASE64.encode(self.p256dh));
        let endpoint = &self.endpoint;
        format!(r#"{BEFORE_ENDPOINT}{endpoint}","keys":{{"auth":"{auth}","p256dh":"{p256dh}"}}}}"#)
    }
}

/// Pages that call `btoa` on a key give the standard alphabet, with padding.
fn key<const LENGTH: usize>(text: &str) -> Option<[u8; LENGTH]> {
    let text = text.trim_end_matches('=').replace('+', "-").replace('/', "_");
    BASE64.decode(text).ok()?.try_into().ok()
}

/// The part of a canonical address that says whom it reaches: a subscription's endpoint, whatever
/// its keys, and the whole of any other.
pub fn identity(canonical: &str) -> &str {
    let endpoint = canonical.strip_prefix(BEFORE_ENDPOINT).and_then(|rest| rest.split_once('"'));
    endpoint.map_or(canonical, |(endpoint, _)| endpoint)
}

#[cfg(test)]
mod tests {
    use base64::prelude::BASE64_STANDARD;
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        Channel, Digest, Person, To,
        address::{Address, digests_on_any_channel},
    };

    const ENDPOINT: &str = "https://push.example/send/a@b";

    fn subscription(endpoint: &str, auth: &[u8]) -> Value {
        let (p256dh, auth) = (BASE64.encode([4; 65]), BASE64_STANDARD.encode(auth));
        json!({"keys": {"p256dh": p256dh, "auth": auth}, "expirationTime": null, "endpoint": endpoint})
    }

    fn parse(subscription: Value) -> Result<Address, BadAddress> {
        Address::parse(Channel::Webpush, subscription.to_string())
    }

    #[test]
    fn a_subscription_is_known_by_its_endpoint_on_every_path() {
        let (one, other) = (subscription(ENDPOINT, &[0xfb; 16]), subscription(ENDPOINT, &[1; 16]));
        let (address, digest) = (parse(one.clone()).unwrap(), Digest::of_address(ENDPOINT));
        assert_eq!(Subscription::parse(&address.text).unwrap().auth, [0xfb; 16]);
        assert_eq!(Address::parse(Channel::Webpush, address.text.clone()).unwrap(), address);
        assert_eq!([address.digest(), Digest::of_address(&address.text)], [digest; 2]);
        for spelling in [ENDPOINT.to_owned(), format!("{other:#}")] {
            assert_eq!(digests_on_any_channel(&spelling).unwrap(), [digest]);
        }
        let to: To = serde_json::from_value(json!({"webpush": [one, other]})).unwrap();
        assert_eq!(Person::new(to).unwrap().endpoints.len(), 1);
    }

    #[test]
    fn a_damaged_subscription_is_refused_with_the_cause() {
        let mut short_key = subscription(ENDPOINT, &[1; 16]);
        short_key["keys"]["p256dh"] = json!("BAQE");
        let cases = [
            (json!({"endpoint": ENDPOINT}), "`keys`"),
            (subscription("http://push.example/a", &[1; 16]), "https://"),
            (subscription("https://me@push.example/a", &[1; 16]), "https://"),
            (subscription("https://push.example/?a\\", &[1; 16]), "https://"),
            (subscription(ENDPOINT, &[1; 15]), "`auth`"),
            // Escaping makes it longer than any address that can be read back.
            (subscription(&format!("{ENDPOINT}{}", "é".repeat(700)), &[1; 16]), "4096"),
            (short_key, "`p256dh`"),
        ];
        for (subscription, cause) in cases {
            let error = parse(subscription).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_channel_uri_must_be_on_the_hosts_of_wns() {
        let admits = |uri: &str| Address::parse(Channel::Wns, uri.to_owned()).is_ok();
        assert!(admits("https://db5.notify.windows.com/?token=Aw%2b"));
        assert!(admits("https://NOTIFY.windows.com:443/w/?token=a"));
        for uri in [
            "http://db5.notify.windows.com/?token=a",
            "https://db5.notify.windows.com:8443/",
            "https://xnotify.windows.com/",
            "https://notify.windows.com.example/",
            "https://notify.windows.com@other.example/",
            "https://other.example\\@notify.windows.com/",
            "https://other.example/.notify.windows.com",
            "token",
        ] {
            assert!(!admits(uri), "{uri}");
        }
    }
}
