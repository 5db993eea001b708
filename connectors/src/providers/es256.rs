//! Signs the JSON Web Tokens that APNs and Web Push take.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use openssl::{
    bn::BigNumContext,
    ec::{EcKey, PointConversionForm},
    ecdsa::EcdsaSig,
    nid::Nid,
    pkey::{PKey, Private},
    sha::sha256,
};
use serde_json::Value;

pub struct Es256(EcKey<Private>);

impl Es256 {
    pub fn read(key_file: &Path) -> Result<Self> {
        // Given no passphrase at all, OpenSSL would ask for one on the terminal.
        PKey::private_key_from_pem_passphrase(&fs::read(key_file)?, b"")
            .and_then(|key| key.ec_key())
            .ok()
            .filter(|key| key.group().curve_name() == Some(Nid::X9_62_PRIME256V1))
            .map(Self)
            .context("it is not a P-256 private key in PEM")
    }

    /// The uncompressed point, in URL-safe base64.
    pub fn public_key(&self) -> Result<String> {
        let (form, scratch) = (PointConversionForm::UNCOMPRESSED, &mut BigNumContext::new()?);
        Ok(BASE64.encode(self.0.public_key().to_bytes(self.0.group(), form, scratch)?))
    }

    pub fn token(&self, header: Value, claims: Value) -> Result<String> {
        let signed = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
        let signature = EcdsaSig::sign(&sha256(signed.as_bytes()), &self.0)?;
        let signature = [signature.r().to_vec_padded(32)?, signature.s().to_vec_padded(32)?];
        Ok(format!("{signed}.{}", BASE64.encode(signature.concat())))
    }
}
