//! DKIM signatures (RFC 6376, RFC 8463).
//!
//! lettre's signer hashes the body again for each recipient, and its RSA is not OpenSSL's or
//! anywhere near as fast.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use bellwire_schemas::Millis;
use openssl::{
    error::ErrorStack,
    hash::MessageDigest,
    pkey::{Id, PKey, Private},
    sha::sha256,
    sign::Signer,
};

/// Signed even when absent, so that none can be added. SES replaces `Date` and `Message-ID`, which
/// would break a signature over them.
const COVERED: [&str; 9] = [
    "from",
    "to",
    "subject",
    "reply-to",
    "mime-version",
    "content-type",
    "content-transfer-encoding",
    "list-unsubscribe",
    "list-unsubscribe-post",
];

pub struct Dkim {
    key: PKey<Private>,
    /// The start of every signature.
    tags: String,
    /// Where verifiers look for the public key.
    pub record_name: String,
}

impl Dkim {
    pub fn new(key_file: &Path, selector: &str, domain: &str) -> Result<Self> {
        let is_name = |text: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        ensure!(
            is_name(selector) && is_name(domain),
            "`dkim_selector` and `dkim_domain` are names in the DNS"
        );
        let key =
            read_key(key_file).with_context(|| format!("dkim_key_file {}", key_file.display()))?;
        let algorithm = if key.id() == Id::RSA { "rsa" } else { "ed25519" };
        let tags = format!(
            "v=1; a={algorithm}-sha256; c=relaxed/simple; d={domain}; s={selector};\r\n h={};",
            COVERED.join(":")
        );
        Ok(Self { key, tags, record_name: format!("{selector}._domainkey.{domain}") })
    }

    /// The header to put before `head`, in which no name occurs twice.
    pub fn sign(&self, head: &str, body_hash: &str, now: Millis) -> Result<String, ErrorStack> {
        let unsigned =
            format!("DKIM-Signature: {}\r\n t={}; bh={body_hash};\r\n b=", self.tags, now.0 / 1000);
        let unfolded = head.replace("\r\n ", " ");
        let headers: Vec<_> = unfolded.lines().filter_map(|line| line.split_once(':')).collect();
        let find = |wanted| headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        let covered = COVERED.into_iter().filter_map(find).copied().chain(unsigned.split_once(':'));
        let signed = covered.map(relax).collect::<Vec<_>>().join("\r\n");

        let signature = if self.key.id() == Id::RSA {
            Signer::new(MessageDigest::sha256(), &self.key)?
                .sign_oneshot_to_vec(signed.as_bytes())?
        } else {
            Signer::new_without_digest(&self.key)?
                .sign_oneshot_to_vec(&sha256(signed.as_bytes()))?
        };
        Ok(format!("{unsigned}{}\r\n", BASE64.encode(signature)))
    }
}

/// The body must end with exactly one line break, which is its `simple` canonical form.
pub fn body_hash(body: &[u8]) -> String {
    BASE64.encode(sha256(body))
}

fn relax((name, value): (&str, &str)) -> String {
    let words: Vec<_> = value.split_ascii_whitespace().collect();
    format!("{}:{}", name.to_ascii_lowercase(), words.join(" "))
}

fn read_key(file: &Path) -> Result<PKey<Private>> {
    match PKey::private_key_from_pem_passphrase(&fs::read(file)?, b"") {
        Ok(key) if key.id() == Id::ED25519 => Ok(key),
        Ok(key) if key.id() == Id::RSA && (1024..=4096).contains(&key.bits()) => Ok(key),
        _ => bail!("it is not a private key in PEM, Ed25519 or RSA of 1024 to 4096 bits"),
    }
}
