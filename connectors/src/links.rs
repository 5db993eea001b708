//! Links that lead back to one attempt at one address: unsubscribe pages, status callbacks and
//! apps' reports.

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, Nonce, UnboundKey};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use bellwire_schemas::{Reference, internal};
use url::{Position, Url};

/// Several times what the longest names make.
const LONGEST_TOKEN: usize = 4096;

/// A token is good for one of these, so that whoever is given it can do no more than that.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Unsubscribe,
    /// Only with the provider's signature.
    Status,
    Report,
}

impl Purpose {
    fn aad(self) -> Aad<[u8; 1]> {
        Aad::from([self as u8])
    }
}

/// A token carries its whole reference, so following a link needs no look-up. It is encrypted
/// because providers and mail scanners see it, and it names the user.
pub struct Links {
    key: LessSafeKey,
    /// With no slash at its end.
    base: Option<String>,
}

impl Links {
    pub fn new(secret: [u8; 32], public_url: Option<Url>) -> Self {
        let key = UnboundKey::new(&AES_256_GCM_SIV, &secret).expect("AES-256 takes 32 bytes");
        let base = public_url.map(|url| url[..Position::AfterPath].trim_end_matches('/').into());
        Self { key: LessSafeKey::new(key), base }
    }

    pub fn seal(&self, purpose: Purpose, reference: &Reference) -> String {
        let mut bytes = internal::encode(reference);
        let sealed = self.key.seal_in_place_append_tag(nonce(), purpose.aad(), &mut bytes);
        sealed.expect("a reference is far below the cipher's limit");
        BASE64.encode(bytes)
    }

    /// `None` for anything that this deployment did not seal for the purpose.
    pub fn open(&self, purpose: Purpose, token: &str) -> Option<Reference> {
        if token.len() > LONGEST_TOKEN {
            return None;
        }
        let mut bytes = BASE64.decode(token).ok()?;
        internal::decode(self.key.open_in_place(nonce(), purpose.aad(), &mut bytes).ok()?).ok()
    }

    /// Where others reach this path. `None` if there is no public URL.
    pub fn public(&self, path: &str) -> Option<String> {
        Some([self.base.as_ref()?, path].concat())
    }

    /// `None` if there is no public URL.
    pub fn unsubscribe(&self, reference: &Reference) -> Option<String> {
        Some(format!(
            "{}/unsubscribe/{}",
            self.base.as_ref()?,
            self.seal(Purpose::Unsubscribe, reference)
        ))
    }

    /// `None` if there is no public URL.
    pub fn callback(&self, reference: &Reference) -> Option<String> {
        let provider = &reference.target.provider;
        Some(format!(
            "{}/callbacks/{provider}/{}",
            self.base.as_ref()?,
            self.seal(Purpose::Status, reference)
        ))
    }
}

/// Under GCM-SIV a repeated nonce shows only that two references are equal, so tokens carry none.
fn nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; 12])
}

#[cfg(test)]
mod tests {
    use bellwire_schemas::{Channel, Digest, Millis, Subject, Target};

    use super::*;

    fn reference() -> Reference {
        let (service, id, category) = ("orders".into(), "order-1042".into(), "update".into());
        let address_hash = Digest::of_address("+84901234567");
        Reference {
            subject: Subject {
                service,
                id,
                category,
                taken_at: Millis::now(),
                ..Subject::default()
            },
            user: Some("user-1".into()),
            seat: 3,
            target: Target { channel: Channel::Sms, provider: "texts".into(), address_hash },
            attempt: 2,
            sent_at: Millis::now(),
        }
    }

    #[test]
    fn a_token_opens_only_unchanged_and_with_its_own_secret_and_purpose() {
        let (links, reference) = (Links::new([1; 32], None), reference());
        let token = links.seal(Purpose::Status, &reference);
        assert_eq!(links.open(Purpose::Report, &token), None);
        assert_eq!(links.open(Purpose::Status, &token), Some(reference));
        assert_eq!(Links::new([2; 32], None).open(Purpose::Status, &token), None);
        let bytes = BASE64.decode(&token).unwrap();
        assert!(!bytes.windows(6).any(|it| it == b"user-1"));
        for index in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[index] ^= 1;
            assert_eq!(links.open(Purpose::Status, &BASE64.encode(changed)), None);
            assert_eq!(links.open(Purpose::Status, &token[..index]), None);
        }
    }

    #[test]
    fn links_go_under_the_public_url() {
        let reference = reference();
        let links = Links::new([1; 32], "https://example.com/notify/".parse().ok());
        let under = |path, purpose| {
            Some(format!("https://example.com/notify/{path}/{}", links.seal(purpose, &reference)))
        };
        assert_eq!(links.unsubscribe(&reference), under("unsubscribe", Purpose::Unsubscribe));
        assert_eq!(links.callback(&reference), under("callbacks/texts", Purpose::Status));
        assert_eq!(Links::new([1; 32], None).unsubscribe(&reference), None);
    }
}
