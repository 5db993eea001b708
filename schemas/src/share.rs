//! A part of everybody, which always picks the same people.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Digest;

const WHOLE: u32 = 1_000_000_000;
const EXPECTED: &str = "expected true, false, or a number from 0 to 1 such as 0.01";

/// `true`, `false`, or a number from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, utoipa::ToSchema)]
#[schema(value_type = f64, example = 0.01)]
pub struct Share(u32);

impl Share {
    /// A larger share includes everyone that a smaller one does.
    pub fn includes(self, who: impl FnOnce() -> Digest) -> bool {
        match self.0 {
            0 => false,
            WHOLE => true,
            part => u128::from_be_bytes(who().0) % u128::from(WHOLE) < part.into(),
        }
    }

    fn of(fraction: f64) -> Result<Self, &'static str> {
        let parts = (fraction * f64::from(WHOLE)).round() as u32;
        (0.0..=1.0).contains(&fraction).then_some(Self(parts)).ok_or(EXPECTED)
    }
}

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(text).map_err(|_| EXPECTED)
    }
}

impl Serialize for Share {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match to.is_human_readable() {
            true => to.serialize_f64(f64::from(self.0) / f64::from(WHOLE)),
            false => self.0.serialize(to),
        }
    }
}

impl<'de> Deserialize<'de> for Share {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if !from.is_human_readable() {
            return u32::deserialize(from).map(Self);
        }
        let value = serde_json::Value::deserialize(from)?;
        let fraction = value.as_bool().map(f64::from).or(value.as_f64());
        fraction.ok_or(EXPECTED).and_then(Self::of).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_picks_about_its_part_and_a_larger_one_keeps_them() {
        let picked = |share: &str| -> Vec<u32> {
            let share: Share = share.parse().unwrap();
            (0..10_000).filter(|n| share.includes(|| Digest::of_user(&format!("u{n}")))).collect()
        };
        let (few, more) = (picked("0.01"), picked("0.1"));
        assert!((70..130).contains(&few.len()) && (900..1100).contains(&more.len()));
        assert!(few.iter().all(|it| more.contains(it)));
        assert_eq!(["true", "1", "false", "0"].map(|it| picked(it).len()), [10_000, 10_000, 0, 0]);
        for bad in ["1.5", "-0.1", "1%", "null"] {
            assert_eq!(bad.parse::<Share>(), Err(EXPECTED));
        }
    }
}
