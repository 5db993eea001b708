//! Decrypts a message as a browser does (RFC 8291).

use openssl::{
    bn::BigNumContext,
    derive::Deriver,
    ec::{EcKey, EcPoint, PointConversionForm},
    error::ErrorStack,
    pkey::{PKey, Private},
};
use ring::{
    aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey},
    hmac,
};

const POINT_BYTES: u8 = 65;
const TAG_BYTES: usize = 16;
const LAST_RECORD: u8 = 2;

pub(super) struct Browser {
    key: PKey<Private>,
    pub public: Vec<u8>,
}

/// An `aes128gcm` body of one record.
pub(super) struct Record<'a> {
    salt: &'a [u8; 16],
    sender: &'a [u8],
    ciphertext: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn parse(body: &'a [u8]) -> Option<Self> {
        let (salt, rest) = body.split_first_chunk()?;
        let (record_size, rest) = rest.split_first_chunk()?;
        let (sender, ciphertext) =
            rest.strip_prefix(&[POINT_BYTES])?.split_at_checked(POINT_BYTES.into())?;
        let is_one_record =
            (TAG_BYTES + 1..=u32::from_be_bytes(*record_size) as usize).contains(&ciphertext.len());
        is_one_record.then_some(Self { salt, sender, ciphertext })
    }
}

pub(super) fn public_point(key: &PKey<Private>) -> Result<Vec<u8>, ErrorStack> {
    let key = key.ec_key()?;
    key.public_key().to_bytes(
        key.group(),
        PointConversionForm::UNCOMPRESSED,
        &mut *BigNumContext::new()?,
    )
}

/// HKDF-SHA-256, for outputs of one block or less.
fn hkdf(salt: &[u8], secret: &[u8], info: &[&[u8]]) -> hmac::Tag {
    let mac = |key, data| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), data);
    mac(mac(salt, secret).as_ref(), &[&info.concat()[..], &[1]].concat())
}

impl Browser {
    pub fn new(key: PKey<Private>) -> Result<Self, ErrorStack> {
        Ok(Self { public: public_point(&key)?, key })
    }

    pub fn decrypt(&self, record: &Record, auth: &[u8]) -> Option<Vec<u8>> {
        let shared = self.agree(record.sender).ok()?;
        let material = hkdf(auth, &shared, &[b"WebPush: info\0", &self.public, record.sender]);
        let derive = |info| hkdf(record.salt, material.as_ref(), &[b"Content-Encoding: ", info]);
        let key = UnboundKey::new(&AES_128_GCM, &derive(b"aes128gcm\0").as_ref()[..16]).ok()?;
        let nonce = Nonce::try_assume_unique_for_key(&derive(b"nonce\0").as_ref()[..12]).ok()?;

        let mut buffer = record.ciphertext.to_vec();
        let padded = LessSafeKey::new(key).open_in_place(nonce, Aad::empty(), &mut buffer).ok()?;
        let delimiter = padded.iter().rposition(|byte| *byte != 0)?;
        (padded[delimiter] == LAST_RECORD).then(|| padded[..delimiter].into())
    }

    fn agree(&self, sender: &[u8]) -> Result<Vec<u8>, ErrorStack> {
        let own = self.key.ec_key()?;
        let point = EcPoint::from_bytes(own.group(), sender, &mut *BigNumContext::new()?)?;
        let sender = PKey::from_ec_key(EcKey::from_public_key(own.group(), &point)?)?;
        let mut deriver = Deriver::new(&self.key)?;
        deriver.set_peer(&sender)?;
        deriver.derive_to_vec()
    }
}

#[cfg(test)]
mod tests {
    use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
    use openssl::{bn::BigNum, ec::EcGroup, nid::Nid};

    use super::*;

    #[test]
    fn decrypts_the_example_of_rfc_8291() {
        let [private, public, auth, body] = [
            "q1dXpw3UpT5VOmu_cf_v6ih07Aems3njxI-JWgLcM94",
            "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4",
            "BTBZMqHH6r4Tts7J_aSIgg",
            "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8w\
             EqKK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN",
        ]
        .map(|text| BASE64_URL_SAFE_NO_PAD.decode(text).unwrap());
        let group = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1).unwrap();
        let point =
            EcPoint::from_bytes(&group, &public, &mut BigNumContext::new().unwrap()).unwrap();
        let key =
            EcKey::from_private_components(&group, &BigNum::from_slice(&private).unwrap(), &point)
                .unwrap();
        let browser = Browser::new(PKey::from_ec_key(key).unwrap()).unwrap();

        let record = Record::parse(&body).unwrap();
        assert_eq!(
            browser.decrypt(&record, &auth).unwrap(),
            b"When I grow up, I want to be a watermelon"
        );
        assert_eq!(browser.decrypt(&record, &[0; 16]), None);
    }
}
