//! Small value types that settings share.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// `100/s`, `600000/m`, `5000/h`, or `max` for no limit.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String, example = "1000/s")]
pub struct Rate(f64);

impl Rate {
    pub const MAX: Self = Self(f64::INFINITY);

    pub const fn per_second(count: f64) -> Self {
        Self(count)
    }

    /// Infinite for `max`.
    pub const fn each_second(self) -> f64 {
        self.0
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "max" {
            return Ok(Self::MAX);
        }
        let parsed = text.split_once('/').and_then(|(count, unit)| {
            let seconds = match unit.trim() {
                "s" => 1.0,
                "m" => 60.0,
                "h" => 3600.0,
                _ => return None,
            };
            Some(count.trim().parse::<f64>().ok()? / seconds)
        });
        parsed.filter(|rate| rate.is_normal() && *rate > 0.0).map(Self).ok_or_else(|| {
            format!("`{text}` is not a rate above zero, such as 100/s, 6000/m, 500/h or max")
        })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::MAX { f.write_str("max") } else { write!(f, "{}/s", self.0) }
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
