//! JSON input, with errors that name the field.

use serde::de::DeserializeOwned;

use crate::Rejection;

pub fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Rejection> {
    // Tracking the path costs time, so only a failure pays for it.
    serde_json::from_slice(bytes).map_err(|error| {
        if !error.is_data() {
            return Rejection::unreadable(format_args!("not valid JSON: {error}"));
        }
        let again = serde_path_to_error::deserialize::<_, T>(
            &mut serde_json::Deserializer::from_slice(bytes),
        );
        let path = again.err().map(|it| it.path().to_string()).filter(|path| path != ".");
        let message = error.to_string();
        let missing = message.strip_prefix("missing field `").and_then(|it| it.split('`').next());
        let field: Vec<_> = path.as_deref().into_iter().chain(missing).collect();
        Rejection::invalid(field.join("."), &message)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Reason, SendRequest};

    #[test]
    fn errors_name_the_field() {
        let cases = [
            (r#"{"id":"a","category":"c","to":{"apns":"ab"}}"#, "to.apns"),
            (r#"{"id":"a","category":"c","to":{},"content":{"titel":"x"}}"#, "content.titel"),
            (r#"{"id":"a","category":"c","to":{},"ttl":"soon"}"#, "ttl"),
            (r#"{"id":"a","to":{}}"#, "category"),
        ];
        for (text, field) in cases {
            let rejection = read::<SendRequest>(text.as_bytes()).unwrap_err();
            assert_eq!((rejection.reason, &*rejection.field), (Reason::InvalidRequest, field));
        }
        assert_eq!(read::<SendRequest>(b"{\"id\"").unwrap_err().reason, Reason::Unreadable);
    }
}
