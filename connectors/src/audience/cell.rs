//! Puts the text of a cell where its column belongs in a row.

use bellwire_schemas::{Channel, JsonObject, Row};

use super::columns::Column;

/// What exports write for a missing value. As a user id, one would make many people the same.
const PLACEHOLDERS: [&str; 9] = ["-", "NULL", "null", "\\N", "N/A", "n/a", "#N/A", "NaN", "None"];
const FORMULA_ERRORS: [&str; 5] = ["#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#ERROR!"];

pub type Problem = &'static str;

/// May be called again for the same column, with each item of a list.
pub fn put(row: &mut Row, column: &Column, text: &str) -> Result<(), Problem> {
    let text = text.trim();
    if text.is_empty() || (column.is_field() && PLACEHOLDERS.contains(&text)) {
        return Ok(());
    }
    if column.is_field() {
        check_undamaged(text)?;
    }
    let to = &mut row.to;
    match column {
        Column::User if is_formatted_number(text) => Err(
            "this id was formatted as a quantity, with a decimal point or thousands separators; \
             export the column as text",
        ),
        Column::User => only(&mut to.user, text.into()),
        Column::Address(Channel::Apns) => tokens(&mut to.apns, Channel::Apns, text),
        Column::Address(Channel::Fcm) => tokens(&mut to.fcm, Channel::Fcm, text),
        Column::Address(Channel::Wns) => tokens(&mut to.wns, Channel::Wns, text),
        Column::Address(Channel::Sns) => tokens(&mut to.sns, Channel::Sns, text),
        Column::Address(Channel::Webpush) => subscriptions(&mut to.webpush, text),
        Column::Address(Channel::Email) => only(&mut to.email, text.into()),
        Column::Address(Channel::Sms) => only(&mut to.sms, text.into()),
        Column::Locale => only(&mut to.locale, text.into()),
        Column::TimeZone => only(&mut to.time_zone, text.into()),
        Column::App => only(&mut to.app, text.into()),
        Column::RegisteredAt => {
            let problem = "expected a date, a time and an offset, such as 2030-01-31T09:00:00Z";
            only(&mut to.registered_at, text.parse().map_err(|_| problem)?)
        }
        Column::Variable(name) => {
            let value = if text.contains('\r') { text.replace("\r\n", "\n") } else { text.into() };
            row.vars.push((name.clone(), value));
            Ok(())
        }
        Column::Unnamed => Err("there is a value in a column that has no name"),
    }
}

fn only<T>(field: &mut Option<T>, value: T) -> Result<(), Problem> {
    field.replace(value).map_or(Ok(()), |_| Err("expected one value, not several"))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn check_undamaged(text: &str) -> Result<(), Problem> {
    if FORMULA_ERRORS.contains(&text) {
        return Err("this is the error of a spreadsheet formula, not a value");
    }
    if is_scientific(text) {
        return Err("a spreadsheet turned this into scientific notation and lost digits; \
                    format the column as text and export it again");
    }
    Ok(())
}

/// `1.23E+15`, `1,23E+15`, `1E+15` or `1.23e15`; but `1e15` is good hexadecimal.
fn is_scientific(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9', b'.' | b',', ..] | [b'0'..=b'9', b'e' | b'E', b'+', ..])
        && text.contains(['e', 'E'])
        && text.replace(',', ".").parse::<f64>().is_ok()
}

/// `1042.0`, `1,042` or `1 042`, which would not match the opt-out of user `1042`.
fn is_formatted_number(text: &str) -> bool {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let (whole, rest) = text.split_at(digits);
    let marks = [',', '.', ' ', '\u{a0}', '\u{202f}', '\'', '’'];
    let is_thousands = |groups: &str| groups.split(marks).all(|it| it.len() == 3 && is_digits(it));
    !whole.is_empty()
        && (matches!(rest, ".0" | ".00" | ",0" | ",00")
            || (digits <= 3 && rest.strip_prefix(marks).is_some_and(is_thousands)))
}

/// Brackets and quotes count, so that `{a,b}` and `['a', 'b']` are lists as well.
fn is_separator(c: char) -> bool {
    matches!(c, ',' | ';' | '|' | '\n' | '{' | '}' | '[' | ']' | '<' | '>' | '"' | '\'')
}

fn tokens(list: &mut Vec<String>, channel: Channel, text: &str) -> Result<(), Problem> {
    // Without a branch, the compiler checks many bytes at once.
    let is_plain =
        |byte: u8| byte.is_ascii_alphanumeric() | (byte == b'-') | (byte == b'_') | (byte == b':');
    if text.bytes().fold(true, |all, byte| all & is_plain(byte)) {
        list.reserve_exact(usize::from(list.is_empty()));
        list.push(text.to_owned());
        return Ok(());
    }
    let before = list.len();
    for part in text.split(is_separator).map(str::trim) {
        let words = part.split_whitespace().filter(|word| !PLACEHOLDERS.contains(word));
        match channel {
            // Older iOS versions print one token in groups of eight digits.
            Channel::Apns if part.contains(' ') && words.clone().all(|word| word.len() == 8) => {
                list.push(part.to_owned());
            }
            // PostgreSQL prints binary columns so.
            Channel::Apns => list.extend(words.map(|it| it.trim_start_matches("\\x").to_owned())),
            _ => list.extend(words.map(str::to_owned)),
        }
    }
    let added = &list[before..];
    if channel == Channel::Wns && added.len() > 1 && !added.iter().all(|uri| uri.contains("://")) {
        return Err("cannot tell where one channel URI ends; percent-encode its punctuation");
    }
    Ok(())
}

fn subscriptions(list: &mut Vec<JsonObject>, text: &str) -> Result<(), Problem> {
    let parsed = if text.starts_with('[') {
        serde_json::from_str(text)
    } else {
        serde_json::from_str(text).map(|one| vec![one])
    };
    list.extend(parsed.map_err(|_| "expected a subscription as a JSON object, or a list of them")?);
    Ok(())
}
