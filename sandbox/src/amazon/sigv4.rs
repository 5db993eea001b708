//! Verifies AWS Signature Version 4, given in the `authorization` header.

use jiff::{civil::DateTime, tz::TimeZone};
use ring::{
    digest::{Context, SHA256, digest},
    hmac::{self, HMAC_SHA256},
};

use crate::{
    Answer, Credentials, SnsAccount,
    provider::{Request, Verdict, ensure},
};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const MAX_SKEW_S: u64 = 15 * 60;

struct Authorization<'a> {
    access_key_id: &'a str,
    /// `DATE/REGION/SERVICE/aws4_request`
    scope: &'a str,
    signed_headers: &'a str,
    signature: &'a str,
    timestamp: &'a str,
}

pub(super) fn bad_credentials(state: Credentials) -> Answer {
    let (code, adjective) = match state {
        Credentials::Expired => ("ExpiredToken", "expired"),
        Credentials::Revoked => ("InvalidClientTokenId", "invalid."),
    };
    Answer::new(403, code)
        .message(format!("The security token included in the request is {adjective}"))
}

pub(super) fn verify(request: &Request, account: &SnsAccount, service: &str, now: i64) -> Verdict {
    let mismatch = |message| move || Answer::new(403, "SignatureDoesNotMatch").message(message);
    let incomplete = || {
        Answer::new(400, "IncompleteSignature")
            .message("The request signature does not conform to AWS standards.")
    };
    ensure(request.head.headers.contains_key("authorization"), || {
        Answer::new(403, "MissingAuthenticationToken")
            .message("Request is missing Authentication Token")
    })?;
    let given = Authorization::read(request).ok_or_else(incomplete)?;
    let signed_at = given.signed_at().ok_or_else(incomplete)?;
    ensure(given.signed_headers.split(';').any(|name| name == "host"), incomplete)?;
    // The account's key is a long-term one, which has no session token.
    ensure(
        given.access_key_id == account.access_key_id
            && request.header("x-amz-security-token").is_none(),
        || bad_credentials(Credentials::Revoked),
    )?;
    let date = given.timestamp.split('T').next().unwrap_or_default();
    ensure(
        given.scope.split('/').eq([date, account.region, service, "aws4_request"]),
        mismatch("Credential should be scoped to the request's date, region and service."),
    )?;
    ensure(
        now.abs_diff(signed_at) <= MAX_SKEW_S,
        mismatch(if signed_at < now { "Signature expired" } else { "Signature not yet current" }),
    )?;
    ensure(
        given.expected_signature(request, &account.secret_access_key) == given.signature,
        mismatch("The request signature we calculated does not match the signature you provided."),
    )
}

impl<'a> Authorization<'a> {
    fn read(request: &'a Request) -> Option<Self> {
        let parts = request.authorization(ALGORITHM)?.split(',');
        let part = |name| parts.clone().find_map(|part| part.trim().strip_prefix(name));
        let (access_key_id, scope) = part("Credential=")?.split_once('/')?;
        Some(Self {
            access_key_id,
            scope,
            signed_headers: part("SignedHeaders=")?,
            signature: part("Signature=")?,
            timestamp: request.header("x-amz-date")?,
        })
    }

    fn signed_at(&self) -> Option<i64> {
        let time = DateTime::strptime("%Y%m%dT%H%M%SZ", self.timestamp).ok()?;
        Some(TimeZone::UTC.to_timestamp(time).ok()?.as_second())
    }

    fn expected_signature(&self, request: &Request, secret: &str) -> String {
        let mac =
            |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(HMAC_SHA256, key), text.as_bytes());
        let (date, rest) = self.scope.split_once('/').unwrap_or_default();
        let first = mac(format!("AWS4{secret}").as_bytes(), date);
        let key = rest.split('/').fold(first, |key, part| mac(key.as_ref(), part));
        let signed =
            [ALGORITHM, self.timestamp, self.scope, &self.canonical_hash(request)].join("\n");
        hex::encode(mac(key.as_ref(), &signed))
    }

    /// Takes the path and query to be in canonical encoding already, as the SDKs send them.
    fn canonical_hash(&self, request: &Request) -> String {
        let Request { head, body, .. } = request;
        let mut query: Vec<_> =
            head.uri.query().into_iter().flat_map(|query| query.split('&')).collect();
        query.sort_by_key(|pair| pair.split_once('='));
        let mut canonical = Context::new(&SHA256);
        let mut write =
            |parts: &[&str]| parts.iter().for_each(|part| canonical.update(part.as_bytes()));
        write(&[head.method.as_str(), "\n", head.uri.path(), "\n", &query.join("&"), "\n"]);
        for name in self.signed_headers.split(';') {
            write(&[name, ":"]);
            for (index, value) in head.headers.get_all(name).iter().enumerate() {
                write(&[if index == 0 { "" } else { "," }]);
                for (index, word) in
                    value.to_str().unwrap_or_default().split_ascii_whitespace().enumerate()
                {
                    write(&[if index == 0 { "" } else { " " }, word]);
                }
            }
            write(&["\n"]);
        }
        write(&["\n", self.signed_headers, "\n", &hex::encode(digest(&SHA256, body))]);
        hex::encode(canonical.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From AWS's Signature Version 4 test suite: `post-x-www-form-urlencoded` and `get-vanilla-query-order-key-case`.
    #[test]
    fn agrees_with_the_published_test_suite() {
        for (method, uri, body, signed_headers, signature) in [
            (
                "POST",
                "/",
                "Param1=value1",
                "content-type;host;x-amz-date",
                "ff11897932ad3f4e8b18135d722051e5ac45fc38421b1da7b9d196a0fe09473a",
            ),
            (
                "GET",
                "/?Param2=value2&Param1=value1",
                "",
                "host;x-amz-date",
                "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500",
            ),
        ] {
            let credential = "AKIDEXAMPLE/20150830/us-east-1/service/aws4_request";
            let header = format!(
                "{ALGORITHM} Credential={credential}, SignedHeaders={signed_headers}, Signature={signature}"
            );
            let request = http::Request::builder()
                .method(method)
                .uri(uri)
                .header("host", "example.amazonaws.com")
                .header("content-type", "application/x-www-form-urlencoded")
                .header("x-amz-date", "20150830T123600Z")
                .header("authorization", header);
            let head = request.body(()).unwrap().into_parts().0;
            let request = Request { head, body: body.into(), arrived_at_us: 0, serial: 0 };
            let given = Authorization::read(&request).unwrap();
            assert_eq!(given.signed_at(), Some(1_440_938_160));
            assert_eq!(
                given.expected_signature(&request, "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY"),
                signature
            );
        }
    }
}
