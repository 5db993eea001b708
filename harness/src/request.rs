//! Numbered send requests.

use serde::Serialize;
use serde_json::{Value, json};

/// The APNs token of person `number`. It never starts with `dead`.
pub fn token(number: u64) -> String {
    format!("a{number:063}")
}

pub fn fcm_token(number: u64) -> String {
    format!("fcm-{number}")
}

/// A request as JSON, which need not be valid.
#[derive(Clone, Debug, Serialize)]
pub struct Request(pub Value);

impl Request {
    /// An `order_update` (normal lane) from `orders`, with the id `n7`, to the user `u7` at [`token`]`(7)`.
    pub fn order(number: u64) -> Self {
        Self(json!({
            "id": format!("n{number}"),
            "service": "orders",
            "category": "order_update",
            "to": {"user": format!("u{number}"), "apns": [token(number)]},
            "content": {"title": "Hello", "body": format!("Message {number}")},
        }))
    }

    /// Likewise a `login_code` (urgent, transactional) from `auth`.
    pub fn login_code(number: u64) -> Self {
        Self::order(number).with("service", "auth").with("category", "login_code")
    }

    /// Likewise a `promotion` (bulk) from `marketing`.
    pub fn promotion(number: u64) -> Self {
        Self::order(number).with("service", "marketing").with("category", "promotion")
    }

    /// Sets a dotted field, such as `to.fcm`.
    pub fn with(mut self, path: &str, value: impl Serialize) -> Self {
        *path.split('.').fold(&mut self.0, |inner, name| &mut inner[name]) = json!(value);
        self
    }

    /// Has these FCM tokens in place of the APNs one.
    pub fn on_fcm(self, tokens: &[&str]) -> Self {
        self.with("to.apns", json!([])).with("to.fcm", tokens)
    }

    pub fn user(&self) -> Option<&str> {
        self.0["to"]["user"].as_str()
    }
}

/// `requests(0..100, Request::order)`.
pub fn requests(
    numbers: impl IntoIterator<Item = u64>,
    make: impl FnMut(u64) -> Request,
) -> Vec<Request> {
    numbers.into_iter().map(make).collect()
}
