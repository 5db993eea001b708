//! The JSON that SNS wraps a message in, and its signature.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use openssl::{
    hash::MessageDigest,
    pkey::{PKey, Public},
    sign::Verifier,
};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Envelope<'a> {
    #[serde(rename = "Type")]
    pub kind: &'a str,
    pub message: String,
    message_id: &'a str,
    subject: Option<String>,
    #[serde(rename = "SubscribeURL")]
    pub subscribe_url: Option<String>,
    timestamp: &'a str,
    token: Option<String>,
    pub topic_arn: &'a str,
    signature_version: &'a str,
    // Some writers of JSON escape a slash.
    #[serde(borrow)]
    signature: Cow<'a, str>,
    #[serde(borrow, rename = "SigningCertURL")]
    pub certificate_url: Cow<'a, str>,
}

impl<'a> Envelope<'a> {
    pub fn read(body: &'a [u8]) -> Option<Self> {
        serde_json::from_slice(body).ok()
    }

    pub fn is_signed_by(&self, key: &PKey<Public>) -> bool {
        let digest = match self.signature_version {
            "1" => MessageDigest::sha1(),
            "2" => MessageDigest::sha256(),
            _ => return false,
        };
        let Ok(signature) = BASE64.decode(&*self.signature) else { return false };
        let fields = [
            ("Message", Some(&*self.message)),
            ("MessageId", Some(self.message_id)),
            ("Subject", self.subject.as_deref()),
            ("SubscribeURL", self.subscribe_url.as_deref()),
            ("Timestamp", Some(self.timestamp)),
            ("Token", self.token.as_deref()),
            ("TopicArn", Some(self.topic_arn)),
            ("Type", Some(self.kind)),
        ];
        let lines = fields.into_iter().filter_map(|(name, value)| Some([name, "\n", value?, "\n"]));
        let signed: String = lines.flatten().collect();
        Verifier::new(digest, key)
            .and_then(|mut it| it.verify_oneshot(&signature, signed.as_bytes()))
            .unwrap_or(false)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    // SNS itself signed this message. It is a vector of aws/aws-php-sns-message-validator.
    const KEY: &str = "\
        MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEAmYrVPHC2QSE/OR8w9UfnjdPqEoAfOxhwJna/\
        2W+/C+vTrMzd4R9E3kfA3arf43LZFTSQ23Ed3Tao8srh/iK7DFv87bR+5uPnEO4fcHXDiJ1n3WMUkjo+\
        BEKXwSdR4AfIRUrJB2hk3mhXJoGkYJp3WBZ2ieoYBqwxpxuFRtNQW4ttqNwtq4mONfxg0840e1kY+xFQ\
        a7ya8zg9FGaVgeLiN+e/gv5YYdrk8JG4P6kbzil9bETmXm+PXoxWy6cMAT3Coz1NNkPGQrKfNfGZSdPG\
        h1d/89IwRh+eNUEIJ8PdnhzcvgN7RQ5zs70V6u7StvrNukYftMwY0hIELlMUHYqRbQIDAQAB";
    const SIGNATURE: &str = "\
        WT7qMHW+jPdj/brSAX7M1jbP5OoPjn9pYmGQqrWeQgbMyVvz3D2sV72ldhCxQLqj/3TLtcTyErVqzT3AfQ8Vk55R\
        zxd1xnBufJ+0vIyH98b82pKOqRHOqlB72la5nY9/GF/p71BXmIChQpfv/CEZumexgLWnweJsqSMe82I6/eMmrhVZ\
        dKpBvz4Sqj+wNQW+0eYEc9bdZmEKuYIvrvTGm1MWkXmqUGuCGj5o3vFFn1GTtM895B3MyMgaSeDHI08CVfs9y1nL\
        crxwMvqpkHZmIwTi1jzSipYMRD8FVF6Wvq0Scy+FoYSnOWHpEsELI0SGddSqYgli9ROYiqi3DQhvHw==";

    #[test]
    fn a_message_that_sns_signed_verifies_until_any_field_changes() {
        let key = PKey::public_key_from_der(&BASE64.decode(KEY).unwrap()).unwrap();
        let verifies = |body: &Value| {
            Envelope::read(body.to_string().as_bytes()).is_some_and(|it| it.is_signed_by(&key))
        };
        let genuine = json!({
            "Type": "Notification",
            "MessageId": "9438aee6-d476-5e20-ba25-ff24bf09d6ce",
            "TopicArn": "arn:aws:sns:us-west-2:604091128280:testing1",
            "Subject": "A subject",
            "Message": "A message",
            "Timestamp": "2017-06-20T00:15:59.380Z",
            "SignatureVersion": "1",
            "Signature": SIGNATURE,
            "SigningCertURL": "",
        });
        assert!(verifies(&genuine));
        for field in genuine.as_object().unwrap().keys().filter(|it| *it != "SigningCertURL") {
            for value in [json!("2"), Value::Null] {
                let mut altered = genuine.clone();
                altered[field] = value;
                assert!(!verifies(&altered), "{field}");
            }
        }
    }
}
