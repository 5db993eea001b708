//! Message encryption (RFC 8291), in one `aes128gcm` record.

use aws_lc_rs::{
    aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey},
    agreement::{ECDH_P256, PrivateKey, UnparsedPublicKey, agree},
    error::Unspecified,
    hkdf::{HKDF_SHA256, Prk, Salt},
    rand,
};
use bellwire_schemas::address::Subscription;

/// Also all that a push service must take.
const RECORD_SIZE: u32 = 4096;
/// What is left after the header, the delimiter and the tag.
pub const LARGEST_PLAINTEXT: usize = RECORD_SIZE as usize - 86 - 1 - 16;
const LAST_RECORD_DELIMITER: u8 = 2;

/// Fails if the subscription's key is not on the curve.
pub fn encrypt(plaintext: &[u8], to: &Subscription) -> Result<Vec<u8>, Unspecified> {
    let mut salt = [0; 16];
    rand::fill(&mut salt)?;
    encrypt_with(&PrivateKey::generate(&ECDH_P256)?, salt, plaintext, to)
}

fn encrypt_with(
    ours: &PrivateKey,
    salt: [u8; 16],
    plaintext: &[u8],
    to: &Subscription,
) -> Result<Vec<u8>, Unspecified> {
    let public = ours.compute_public_key()?;
    let public = public.as_ref();
    let material =
        agree(ours, UnparsedPublicKey::new(&ECDH_P256, to.p256dh), Unspecified, |shared| {
            expand(
                &Salt::new(HKDF_SHA256, &to.auth).extract(shared),
                &[b"WebPush: info\0", &to.p256dh, public],
            )
        })?;
    let secret = Salt::new(HKDF_SHA256, &salt).extract(&material);
    let key = expand(&secret, &[b"Content-Encoding: aes128gcm\0"])?;
    let nonce = expand(&secret, &[b"Content-Encoding: nonce\0"])?;

    let mut record = [plaintext, &[LAST_RECORD_DELIMITER]].concat();
    let nonce = Nonce::try_assume_unique_for_key(&nonce[..12])?;
    LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &key[..16])?).seal_in_place_append_tag(
        nonce,
        Aad::empty(),
        &mut record,
    )?;
    Ok([&salt[..], &RECORD_SIZE.to_be_bytes(), &[public.len() as u8], public, &record].concat())
}

/// HKDF's shorter outputs are prefixes of this one.
fn expand(secret: &Prk, info: &[&[u8]]) -> Result<[u8; 32], Unspecified> {
    let mut output = [0; 32];
    secret.expand(info, HKDF_SHA256)?.fill(&mut output)?;
    Ok(output)
}

#[cfg(test)]
mod tests {
    use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
    use serde_json::json;

    use super::*;

    #[test]
    fn the_example_of_rfc_8291_comes_out_byte_for_byte() {
        let keys = json!({
            "p256dh": "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4",
            "auth": "BTBZMqHH6r4Tts7J_aSIgg",
        });
        let subscription = json!({"endpoint": "https://push.example.net/a", "keys": keys});
        let subscription = Subscription::parse(&subscription.to_string()).unwrap();
        let ours = BASE64.decode("yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw").unwrap();
        let ours = PrivateKey::from_private_key(&ECDH_P256, &ours).unwrap();
        let salt = BASE64.decode("DGv6ra1nlYgDCS1FRnbzlw").unwrap().try_into().unwrap();
        let plaintext = b"When I grow up, I want to be a watermelon";
        assert_eq!(
            BASE64.encode(encrypt_with(&ours, salt, plaintext, &subscription).unwrap()),
            "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocIn\
             mYWAmS6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNW\
             QexSgSxsj_Qulcy4a-fN"
        );
        assert_eq!(encrypt(&[0; LARGEST_PLAINTEXT], &subscription).unwrap().len(), 4096);
    }
}
