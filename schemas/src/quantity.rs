//! Small value types that settings share.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// `100/s`, `600000/m`, `5000/h`, or `max` for no limit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rate {
    count: f64,
    /// The unit that it was given in.
    seconds: u16,
}

impl utoipa::PartialSchema for Rate {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        let text = utoipa::openapi::ObjectBuilder::new().schema_type(utoipa::openapi::Type::String);
        text.examples(["1000/s"]).into()
    }
}

impl utoipa::ToSchema for Rate {}

const UNITS: [(&str, u16); 3] = [("s", 1), ("m", 60), ("h", 3600)];

impl Rate {
    pub const MAX: Self = Self::per_second(f64::INFINITY);

    pub const fn per_second(count: f64) -> Self {
        Self { count, seconds: 1 }
    }

    pub const fn per_minute(count: f64) -> Self {
        Self { count, seconds: 60 }
    }

    /// Infinite for `max`.
    pub const fn each_second(self) -> f64 {
        self.count / self.seconds as f64
    }

    pub const fn times(self, factor: f64) -> Self {
        Self { count: self.count * factor, ..self }
    }

    /// Whether it is counted over longer than a second, so that it can be spent ahead of time.
    pub const fn is_windowed(self) -> bool {
        self.seconds > 1
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "max" {
            return Ok(Self::MAX);
        }
        let parsed = text.split_once('/').and_then(|(count, unit)| {
            let (_, seconds) = UNITS.into_iter().find(|(name, _)| *name == unit.trim())?;
            Some(Self { count: count.trim().parse().ok()?, seconds })
        });
        parsed.filter(|rate| rate.each_second().is_normal() && rate.count > 0.0).ok_or_else(|| {
            format!("`{text}` is not a rate above zero, such as 100/s, 6000/m, 500/h or max")
        })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS.into_iter().find(|(_, seconds)| *seconds == self.seconds) {
            Some((unit, _)) if self.count.is_finite() => write!(f, "{}/{unit}", self.count),
            _ => f.write_str("max"),
        }
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Rate> for String {
    fn from(rate: Rate) -> Self {
        rate.to_string()
    }
}

/// A key or password, which `Debug` hides.
#[derive(Clone, Deserialize, PartialEq, Eq)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_read_in_each_unit() {
        let read = |text: &str| text.parse::<Rate>().ok().map(Rate::each_second);
        assert_eq!(read("600000/m"), Some(10_000.0));
        assert_eq!(read("7200/h"), Some(2.0));
        assert_eq!(read("max"), Some(f64::INFINITY));
        for bad in ["0/s", "-1/s", "NaN/s", "inf/s", "100", "1/d"] {
            assert_eq!(read(bad), None, "{bad}");
        }
    }
}
