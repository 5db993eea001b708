//! The text of an SMS, and the segments that it is billed as.

use bellwire_schemas::{Content, Fault, Reason};

use super::push::bad_payload;

const MOST_CHARACTERS: usize = 1600;
/// The characters of the GSM alphabet that are not printable ASCII.
const GSM_BEYOND_ASCII: &str = "\n\r£¥èéùìòÇØøÅåΔΦΓΛΩΠΨΣΘΞÆæßÉ¤¡ÄÖÑÜ§¿äöñüà";
/// Each of these is sent behind an escape.
const GSM_EXTENDED: &str = "\u{c}^{}\\[~]|€";

pub struct Sms {
    pub text: String,
    pub segments: u16,
}

impl Sms {
    pub fn new(content: &Content) -> Result<Self, Fault> {
        let text = text(content).ok_or_else(|| {
            bad_payload("an SMS needs `sms`, `body` or `title`, and is never silent")
        })?;
        let length = text.chars().count();
        if length > MOST_CHARACTERS {
            let detail = format!("{length} characters, and the limit is {MOST_CHARACTERS}");
            return Err(Fault::new(Reason::PayloadTooLarge, &detail));
        }
        Ok(Self { text: text.to_owned(), segments: segments(text) })
    }
}

pub fn text(content: &Content) -> Option<&str> {
    let texts = [&content.sms, &content.body, &content.title].into_iter().flatten();
    texts.map(String::as_str).find(|text| !text.trim().is_empty() && !content.silent)
}

fn segments(text: &str) -> u16 {
    // One character outside the GSM alphabet puts the whole text into UTF-16.
    match text.chars().map(septets).collect::<Option<Vec<_>>>() {
        Some(widths) => pack(widths.into_iter(), 160, 153),
        None => pack(text.chars().map(char::len_utf16), 70, 67),
    }
}

fn septets(character: char) -> Option<usize> {
    match character {
        '`' => None,
        _ if GSM_EXTENDED.contains(character) => Some(2),
        ' '..='~' => Some(1),
        _ => GSM_BEYOND_ASCII.contains(character).then_some(1),
    }
}

/// Segments that are to be joined give up room to a header, and no character spans two.
fn pack(widths: impl Iterator<Item = usize> + Clone, alone: usize, joined: usize) -> u16 {
    let room = if widths.clone().sum::<usize>() <= alone { alone } else { joined };
    let add = |(count, used), width| {
        if used + width > room { (count + 1, width) } else { (count, used + width) }
    };
    widths.fold((1, 0), add).0
}

#[cfg(test)]
mod tests {
    use super::segments;

    #[test]
    fn segments_follow_the_encoding_and_never_split_a_character() {
        let a = |count| "a".repeat(count);
        let cases = [
            ("é".repeat(160), 1),
            (a(161), 2),
            (a(306), 2),
            (a(307), 3),
            ("€".repeat(80), 1),
            (a(159) + "[", 2),
            (a(152) + "€" + &a(152), 3),
            (a(69) + "đ", 1),
            (a(70) + "`", 2),
            (a(133) + "đ", 2),
            ("😀".repeat(35), 1),
            (a(66) + "😀" + &a(66), 3),
        ];
        for (text, expected) in cases {
            assert_eq!(segments(&text), expected, "{text}");
        }
    }
}
