//! What the name of a column means.

use anyhow::{Result, ensure};
use bellwire_schemas::{Channel, Name};

use super::MOST_COLUMNS;

const LONGEST_NAME: usize = 128;
/// Taken for a variable, a user id would escape its opt-outs without a word. The first found wins.
const SYNONYMS: [(&str, Column); 3] = [
    ("userid", Column::User),
    ("mobile", Column::Address(Channel::Sms)),
    ("phone", Column::Address(Channel::Sms)),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    User,
    Address(Channel),
    Locale,
    TimeZone,
    App,
    RegisteredAt,
    Variable(Name),
    Unnamed,
}

impl Column {
    /// A synonym stands for a field that no column names.
    pub fn all(names: impl IntoIterator<Item: AsRef<str>>) -> Vec<Self> {
        let mut columns: Vec<_> = names.into_iter().map(|it| Self::named(it.as_ref())).collect();
        for (synonym, field) in SYNONYMS {
            if !columns.contains(&field) {
                let found = columns.iter_mut().filter(|it| letters(it.name()).eq(synonym.bytes()));
                found.for_each(|column| *column = field.clone());
            }
        }
        columns
    }

    /// Case and punctuation do not count: `First Name` is `first_name`, and `E-mail` is `email`.
    pub fn named(written: &str) -> Self {
        let is_gap = |c: char| {
            c.is_whitespace() || c.is_ascii_punctuation() || matches!(c, '\u{feff}' | '\u{200b}')
        };
        let mut name = Name::default();
        for word in written.split(is_gap).filter(|word| !word.is_empty()) {
            if !name.is_empty() {
                name.push('_');
            }
            name.extend(word.chars().flat_map(char::to_lowercase));
        }
        match Self::fields().find(|field| letters(field.name()).eq(letters(&name))) {
            Some(field) => field,
            None if name.is_empty() => Self::Unnamed,
            None => Self::Variable(name),
        }
    }

    fn fields() -> impl Iterator<Item = Self> {
        let addresses = Channel::ALL.map(Self::Address);
        let details = [Self::Locale, Self::TimeZone, Self::App, Self::RegisteredAt];
        [Self::User].into_iter().chain(addresses).chain(details)
    }

    pub fn name(&self) -> &str {
        match self {
            Self::User => "user",
            Self::Address(channel) => channel.as_str(),
            Self::Locale => "locale",
            Self::TimeZone => "time_zone",
            Self::App => "app",
            Self::RegisteredAt => "registered_at",
            Self::Variable(name) => name,
            Self::Unnamed => "",
        }
    }

    /// Whether it is a field of `to`.
    pub fn is_field(&self) -> bool {
        !matches!(self, Self::Variable(_) | Self::Unnamed)
    }

    /// Whether it says whom to send to.
    pub fn is_recipient(&self) -> bool {
        matches!(self, Self::User | Self::Address(_))
    }
}

fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(|byte| *byte != b'_')
}

/// Refuses columns that are past a limit, or of which two mean the same.
pub fn check(columns: &[Column]) -> Result<()> {
    ensure!(columns.len() <= MOST_COLUMNS, too_many());
    for (index, column) in columns.iter().enumerate().filter(|(_, it)| **it != Column::Unnamed) {
        let number = index + 1;
        ensure!(
            column.name().len() <= LONGEST_NAME,
            "the name of column {number} is longer than the limit of {LONGEST_NAME} bytes"
        );
        let first = columns.iter().take_while(|other| *other != column).count() + 1;
        ensure!(
            first == number,
            "columns {first} and {number} are both `{}`; rename or remove one",
            shown(column.name())
        );
    }
    Ok(())
}

pub fn too_many() -> String {
    format!("there are more columns than the limit of {MOST_COLUMNS}")
}

/// The message for a source in which no column says whom to send to.
pub fn no_recipient(found: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let found: Vec<_> =
        found.into_iter().take(30).map(|it| shown(it.as_ref()).to_owned()).collect();
    let expected: Vec<_> = Column::fields().filter(Column::is_recipient).collect();
    format!(
        "no column holds a user or an address: found {}; expected at least one of {}",
        if found.is_empty() { "none".to_owned() } else { found.join(", ") },
        expected.iter().map(Column::name).collect::<Vec<_>>().join(", ")
    )
}

/// Where the header is missing, the names are somebody's addresses, which no error may hold.
fn shown(name: &str) -> &str {
    let is_name = name.len() <= 40
        && name.bytes().filter(u8::is_ascii_digit).count() <= 4
        && !name.contains(|c: char| c == '@' || c.is_control());
    if is_name { name.trim() } else { "(a value)" }
}
