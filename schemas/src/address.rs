//! One spelling for each address, so that an opt-out matches however the address is written.

mod web;

use serde::{Deserialize, Serialize};
pub(crate) use web::identity;
pub use web::{Subscription, channel_uri, is_under};

use crate::{Channel, Digest};

const LONGEST: usize = 4096;

/// An address in its canonical spelling.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    pub channel: Channel,
    pub text: String,
}

/// Says what is wrong without repeating the address, so it is safe to log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadAddress(&'static str);

impl Address {
    pub fn parse(channel: Channel, text: String) -> Result<Self, BadAddress> {
        let text = within_limit(text)?;
        let text = match channel {
            Channel::Apns => device_token(text)?,
            Channel::Sms => phone_number(&text)?,
            Channel::Email => email(&text)?,
            Channel::Webpush => within_limit(Subscription::parse(&text)?.canonical())?,
            Channel::Wns => opaque(text).and_then(|uri| channel_uri(&uri).map(|_| uri))?,
            Channel::Fcm | Channel::Sns => opaque(text)?,
        };
        Ok(Self { channel, text })
    }

    /// The part that says whom it reaches: all of it, or a push subscription's endpoint.
    pub fn identity(&self) -> &str {
        identity(&self.text)
    }

    /// Whether both reach the same device or mailbox.
    pub fn is_same(&self, other: &Self) -> bool {
        self.channel == other.channel && self.identity() == other.identity()
    }

    pub fn digest(&self) -> Digest {
        Digest::of_address(&self.text)
    }
}

/// The digests that an address given without its channel may have. There are two only for
/// hexadecimal with capitals: an APNs token ignores case, and the other tokens do not.
pub fn digests_on_any_channel(text: &str) -> Result<Vec<Digest>, BadAddress> {
    let parse = |channel| Address::parse(channel, text.to_owned()).map(|it| it.digest());
    if text.trim_start().starts_with('{') {
        // A mailbox may start with a brace too.
        let digest = parse(Channel::Webpush).or_else(|why| parse(Channel::Email).or(Err(why)));
        return Ok(vec![digest?]);
    }
    if text.contains('@') && !text.trim_start().starts_with("https://") {
        return Ok(vec![parse(Channel::Email)?]);
    }
    let digits = text.replace("(0)", "").chars().filter(char::is_ascii_digit).count();
    let number = text.trim().trim_start_matches("tel:");
    if digits <= 17 && (is_scientific(number) || !number.contains(char::is_alphabetic)) {
        return Ok(vec![parse(Channel::Sms)?]);
    }
    match (parse(Channel::Apns), parse(Channel::Fcm)) {
        (Ok(folded), Ok(exact)) if folded != exact => Ok(vec![folded, exact]),
        (Ok(digest), _) => Ok(vec![digest]),
        (Err(_), exact) => Ok(vec![exact?]),
    }
}

fn within_limit(text: String) -> Result<String, BadAddress> {
    (text.len() <= LONGEST)
        .then_some(text)
        .ok_or(BadAddress("an address is at most 4096 bytes long"))
}

fn device_token(mut text: String) -> Result<String, BadAddress> {
    let is_hex = |text: &str| text.bytes().fold(true, |all, byte| all & byte.is_ascii_hexdigit());
    if !is_hex(&text) {
        // Older iOS versions print a token as `<9f2c0a11 5b…>`.
        text.retain(|c| !c.is_whitespace() && !matches!(c, '<' | '>'));
    }
    if text.is_empty() || !is_hex(&text) {
        return Err(BadAddress("an APNs token is written in hexadecimal digits"));
    }
    text.make_ascii_lowercase();
    Ok(text)
}

fn opaque(text: String) -> Result<String, BadAddress> {
    let trimmed = text.trim();
    if trimmed.is_empty() || !trimmed.bytes().fold(true, |all, byte| all & byte.is_ascii_graphic())
    {
        return Err(BadAddress("a token is printable ASCII with no spaces"));
    }
    Ok(if trimmed.len() == text.len() { text } else { trimmed.to_owned() })
}

fn is_scientific(text: &str) -> bool {
    text.contains(['e', 'E']) && text.replace(',', ".").parse::<f64>().is_ok()
}

fn phone_number(text: &str) -> Result<String, BadAddress> {
    let text = text.trim().trim_start_matches("tel:");
    if is_scientific(text) {
        return Err(BadAddress(
            "a spreadsheet turned this phone number into scientific notation and lost digits; \
             format the column as text and export it again",
        ));
    }
    // `+44 (0)20…` shows a trunk prefix that is not dialled from abroad. Contact apps add the
    // invisible direction marks.
    let mut bare = text.replace("(0)", "");
    bare.retain(|c| {
        !c.is_whitespace()
            && !matches!(c, '-' | '.' | '(' | ')' | '/' | '\'' | '\u{200e}'..='\u{2015}')
            && !matches!(c, '\u{202a}'..='\u{202e}')
    });
    let Some(digits) = bare.strip_prefix('+').or_else(|| bare.strip_prefix("00")) else {
        return Err(BadAddress("a phone number starts with + and its country code"));
    };
    let well_formed = (7..=15).contains(&digits.len())
        && !digits.starts_with('0')
        && digits.bytes().all(|byte| byte.is_ascii_digit());
    if !well_formed {
        return Err(BadAddress("a phone number has 7 to 15 digits after the +"));
    }
    Ok(format!("+{digits}"))
}

fn email(text: &str) -> Result<String, BadAddress> {
    const SHAPE: BadAddress = BadAddress("an email address looks like name@example.com");
    let text = text.trim();
    let bracketed = text.strip_suffix('>').and_then(|rest| rest.split_once('<'));
    let text = bracketed.map_or(text, |(_, inner)| inner).trim().to_lowercase();
    let (mailbox, domain) = text.trim_start_matches("mailto:").split_once('@').ok_or(SHAPE)?;
    let domain = idna::domain_to_ascii_strict(domain.trim_end_matches('.')).map_err(|_| SHAPE)?;
    let forbidden = |c: char| c.is_whitespace() || c.is_control() || "<>,;:\"()[]\\".contains(c);
    if mailbox.is_empty() || mailbox.len() > 64 || mailbox.contains(forbidden) {
        return Err(SHAPE);
    }
    Ok(format!("{mailbox}@{domain}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_address_agree_with_or_without_the_channel() {
        let cases: [(Channel, &str, &[&str]); 7] = [
            (Channel::Apns, "9f2c0a115b", &["9F2C0A115B", "<9f2c0a11 5b>", " 9f2c0a115b\n"]),
            (Channel::Fcm, "dQw4:APA-_x", &[" dQw4:APA-_x "]),
            (
                Channel::Sms,
                "+442079460000",
                &[
                    "+44 20 7946 0000",
                    "0044-20-7946-0000",
                    "+44 (0)20 7946.0000",
                    "tel:+442079460000",
                ],
            ),
            (
                Channel::Email,
                "an@example.com",
                &[
                    "An@Example.COM",
                    "An <an@example.com>",
                    "mailto:an@example.com",
                    "an@example.com.",
                ],
            ),
            (Channel::Sms, "+491234567890123", &["0049 (0)1234 567890123"]),
            (Channel::Email, "{an}@example.com", &["{An}@example.com"]),
            (Channel::Email, "an@xn--bcher-kva.example", &["an@BÜCHER.example"]),
        ];
        for (channel, canonical, spellings) in cases {
            for spelling in spellings {
                let address = Address::parse(channel, (*spelling).to_owned()).unwrap();
                assert_eq!(address.text, canonical);
                assert!(digests_on_any_channel(spelling).unwrap().contains(&address.digest()));
            }
        }
    }

    #[test]
    fn damaged_addresses_are_refused_with_the_cause() {
        let cases = [
            (Channel::Sms, "8.49E+10", "spreadsheet"),
            (Channel::Sms, "0901234567", "country code"),
            (Channel::Sms, "+84abc", "digits"),
            (Channel::Apns, "../3/other", "hexadecimal"),
            (Channel::Email, "a@b.example\r\nBcc: c@d.example", "name@example.com"),
            (Channel::Email, "a@b.example, c@d.example", "name@example.com"),
            (Channel::Fcm, "two words", "no spaces"),
        ];
        for (channel, text, cause) in cases {
            let error = Address::parse(channel, text.to_owned()).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
        assert!(digests_on_any_channel("090 123 4567").is_err());
    }
}
