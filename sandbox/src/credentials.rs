//! Throwaway keys and certificates, made on the first start and reused afterwards.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use openssl::{
    pkcs12::Pkcs12,
    pkey::{PKey, Private},
    rsa::Rsa,
    x509::X509,
};
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use ring::{hmac, signature::RSA_PKCS1_2048_8192_SHA256};
use rustls::{
    RootCertStore, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivatePkcs8KeyDer, pem::PemObject},
    server::{ResolvesServerCertUsingSni, WebPkiClientVerifier},
};
use serde_json::json;

use crate::{ApnsAccount, FcmAccount, apns, fcm, jwt::PublicKey};

/// The subject attribute in which Apple puts a certificate's topic.
const USER_ID: [u64; 7] = [0, 9, 2342, 19_200_300, 100, 1, 1];

#[derive(Clone)]
pub(crate) struct Tls {
    pub working: Arc<ServerConfig>,
    /// Has no certificate, so every handshake ends in an alert.
    pub failing: Arc<ServerConfig>,
}

impl Tls {
    /// The same certificate, for a port that speaks these protocols.
    pub fn offering(&self, protocols: &[&str]) -> Self {
        let mut working = ServerConfig::clone(&self.working);
        working.alpn_protocols = protocols.iter().map(|name| name.as_bytes().into()).collect();
        Self { working: working.into(), failing: self.failing.clone() }
    }
}

#[expect(deprecated, reason = "post-quantum key exchange does not matter on loopback")]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// The credentials folder, and the certificate authority kept in it.
pub(crate) struct Folder {
    dir: PathBuf,
    issuer: Issuer<'static, KeyPair>,
    /// Certificates left by an earlier authority are of no use.
    is_new: bool,
}

impl Folder {
    pub fn open(dir: &Path) -> anyhow::Result<Self> {
        fs::create_dir_all(dir)?;
        let dir = dir.canonicalize()?;
        let is_new = !dir.join("ca.key").exists();
        let key = load_p256(&dir.join("ca.key"))?;
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "Bellwire sandbox CA");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        load(&dir.join("ca.pem"), is_new, || Ok(params.self_signed(&key)?.pem().into()))?;
        Ok(Self { dir, issuer: Issuer::new(params, key), is_new })
    }

    pub fn ca_file(&self) -> PathBuf {
        self.dir.join("ca.pem")
    }

    /// A P-256 key and its file.
    pub fn p256(&self, name: &str) -> anyhow::Result<(PathBuf, KeyPair)> {
        let path = self.dir.join(name);
        let key = load_p256(&path)?;
        Ok((path, key))
    }

    /// Follows from the authority's key, so it is the same on each start and needs no file.
    pub fn secret(&self, purpose: &str) -> anyhow::Result<[u8; 16]> {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.issuer.key().serialized_der());
        Ok(hmac::sign(&key, purpose.as_bytes()).as_ref()[..16].try_into()?)
    }

    /// The server's certificate is made on each start, since its names may change.
    pub fn tls(&self, host_names: Vec<String>) -> anyhow::Result<Tls> {
        let mut params = CertificateParams::new(host_names).context("invalid host name")?;
        params.distinguished_name.push(DnType::CommonName, "Bellwire sandbox");
        let (certificate, key) = self.issue(params, ExtendedKeyUsagePurpose::ServerAuth)?;

        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(self.ca_file()).context("ca.pem")?)?;
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), crypto())
            .allow_unauthenticated();
        let working = ServerConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients.build()?)
            .with_single_cert(
                vec![certificate.into()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            )?;
        let mut failing = working.clone();
        failing.cert_resolver = Arc::new(ResolvesServerCertUsingSni::new());
        Ok(Tls { working: working.into(), failing: failing.into() })
    }

    pub fn apns(&self, endpoint: String) -> anyhow::Result<(ApnsAccount, apns::Apns)> {
        let account = ApnsAccount {
            endpoint,
            ca_file: self.ca_file(),
            key_file: self.dir.join("AuthKey.p8"),
            key_id: apns::KEY_ID,
            team_id: apns::TEAM_ID,
            topic: apns::TOPIC,
            certificate_file: self.dir.join("apns.p12"),
            certificate_password: "sandbox",
        };
        load(&account.certificate_file, self.is_new, || self.apns_certificate(&account))?;
        let key = apns::Key::from_pkcs8(load_p256(&account.key_file)?.serialized_der())
            .context("AuthKey.p8")?;
        Ok((account, apns::Apns { key }))
    }

    fn apns_certificate(&self, account: &ApnsAccount) -> anyhow::Result<Vec<u8>> {
        let mut params = CertificateParams::default();
        let subject = &mut params.distinguished_name;
        subject.push(DnType::CustomDnType(USER_ID.into()), account.topic);
        subject.push(DnType::CommonName, format!("Apple Push Services: {}", account.topic));
        subject.push(DnType::OrganizationalUnitName, account.team_id);
        let (certificate, key) = self.issue(params, ExtendedKeyUsagePurpose::ClientAuth)?;
        let (certificate, key) =
            (X509::from_der(certificate.der())?, PKey::private_key_from_der(key.serialized_der())?);
        Ok(Pkcs12::builder()
            .name(account.topic)
            .cert(&certificate)
            .pkey(&key)
            .build2(account.certificate_password)?
            .to_der()?)
    }

    /// The service account is written on each start, around the same key, since `token_uri` may change.
    pub fn fcm(
        &self,
        endpoint: String,
        token_uri: String,
    ) -> anyhow::Result<(FcmAccount, fcm::Fcm)> {
        let pem = self.rsa_key()?;
        let public = Rsa::private_key_from_pem(&pem)
            .context("service-account.key")?
            .public_key_to_der_pkcs1()?;
        let service_account = json!({
            "type": "service_account",
            "project_id": fcm::PROJECT_ID,
            "private_key_id": fcm::KEY_ID,
            "private_key": String::from_utf8(pem)?,
            "client_email": fcm::CLIENT_EMAIL,
            "token_uri": token_uri,
        });
        let key_file = self.write("service-account.json", &format!("{service_account:#}\n"))?;
        let oauth = fcm::Authority::new(
            PublicKey::new(&RSA_PKCS1_2048_8192_SHA256, public),
            token_uri.clone(),
        );
        let account = FcmAccount {
            endpoint,
            ca_file: self.ca_file(),
            key_file,
            project_id: fcm::PROJECT_ID,
            token_uri,
        };
        Ok((account, fcm::Fcm { oauth }))
    }

    /// Making an RSA key is most of a first start's time, so FCM and SNS share one.
    fn rsa_key(&self) -> anyhow::Result<Vec<u8>> {
        let generate = || Ok(PKey::from_rsa(Rsa::generate(2048)?)?.private_key_to_pem_pkcs8()?);
        load(&self.dir.join("service-account.key"), false, generate)
    }

    /// The key that signs SNS's envelopes, and its certificate in PEM.
    pub fn sns_signer(&self) -> anyhow::Result<(PKey<Private>, String)> {
        let pem = String::from_utf8(self.rsa_key()?)?;
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "sns.amazonaws.com");
        params.use_authority_key_identifier_extension = true;
        let certificate = params.signed_by(&KeyPair::from_pem(&pem)?, &self.issuer)?;
        Ok((PKey::private_key_from_pem(pem.as_bytes())?, certificate.pem()))
    }

    pub fn write(&self, name: &str, text: &str) -> anyhow::Result<PathBuf> {
        let path = self.dir.join(name);
        load(&path, true, || Ok(text.into()))?;
        Ok(path)
    }

    fn issue(
        &self,
        mut params: CertificateParams,
        purpose: ExtendedKeyUsagePurpose,
    ) -> anyhow::Result<(Certificate, KeyPair)> {
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        Ok((params.signed_by(&key, &self.issuer)?, key))
    }
}

fn load_p256(path: &Path) -> anyhow::Result<KeyPair> {
    let pem = load(path, false, || {
        Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?.serialize_pem().into())
    })?;
    KeyPair::from_pem(&String::from_utf8_lossy(&pem))
        .with_context(|| format!("{} is not a private key", path.display()))
}

/// Reads a file, after making it if it is missing or to be replaced.
fn load(
    path: &Path,
    replace: bool,
    make: impl FnOnce() -> anyhow::Result<Vec<u8>>,
) -> anyhow::Result<Vec<u8>> {
    if replace || !path.exists() {
        // A temporary file has mode 0600, and renaming it never leaves half a key.
        let mut file =
            tempfile::NamedTempFile::new_in(path.parent().context("the file has no folder")?)?;
        file.write_all(&make()?)?;
        file.persist(path)?;
    }
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
