//! Makes up values of any stored type, until every variant of every enum in it has had its turn.

use std::collections::BTreeMap;

use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, IntoDeserializer, MapAccess,
    SeqAccess, VariantAccess, Visitor, value::Error,
};

type Names = &'static [&'static str];

#[derive(Default)]
pub struct Samples {
    /// By each enum's variants, how often it has been met.
    turns: BTreeMap<Names, usize>,
    /// The field or variant that is being made.
    within: &'static str,
    last_number: u8,
}

impl Samples {
    /// One, and then only those with a variant that no earlier sample of any type had.
    pub fn of<T: DeserializeOwned>(&mut self) -> Vec<T> {
        let mut samples = Vec::new();
        while samples.is_empty() || self.progress().0 < self.progress().1 {
            let before = self.progress().0;
            let sample = T::deserialize(&mut *self).expect(self.within);
            samples.extend((samples.is_empty() || self.progress().0 > before).then_some(sample));
        }
        samples
    }

    /// The variants that have been used, and those that are known of.
    fn progress(&self) -> (usize, usize) {
        let used = self.turns.iter().map(|(variants, turns)| variants.len().min(*turns));
        (used.sum(), self.turns.keys().map(|variants| variants.len()).sum())
    }

    fn parts(&mut self, count: usize, names: Names) -> Parts<'_> {
        Parts { samples: self, left: 0..count, names }
    }
}

impl<'de> Deserializer<'de> for &mut Samples {
    type Error = Error;

    fn is_human_readable(&self) -> bool {
        false
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char unit unit_struct identifier ignored_any
    }

    /// Above 127, where a byte and a varint differ.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.last_number = self.last_number.wrapping_add(1) | 128;
        visitor.visit_u8(self.last_number)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(true)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(match self.within {
            "channel" | "channels" => "push",
            "rate" => "5/m",
            "at" => "2030-01-31T09:00",
            name => name,
        })
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bytes(self.within.as_bytes())
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(1, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self.parts(1, &[]))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, count: usize, to: V) -> Result<V::Value, Error> {
        to.visit_seq(self.parts(count, &[]))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        to: V,
    ) -> Result<V::Value, Error> {
        to.visit_newtype_struct(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        count: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(count, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.struct_variant(fields, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let turns = self.turns.entry(variants).or_default();
        self.within = variants[*turns % variants.len()];
        *turns += 1;
        visitor.visit_enum(self)
    }
}

impl<'de> EnumAccess<'de> for &mut Samples {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        let name = IntoDeserializer::<Error>::into_deserializer(self.within);
        Ok((seed.deserialize(name)?, self))
    }
}

impl<'de> VariantAccess<'de> for &mut Samples {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, count: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(count, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.parts(fields.len(), fields))
    }
}

struct Parts<'a> {
    samples: &'a mut Samples,
    left: std::ops::Range<usize>,
    names: Names,
}

impl<'de> SeqAccess<'de> for Parts<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(index) = self.left.next() else { return Ok(None) };
        self.samples.within = self.names.get(index).unwrap_or(&self.samples.within);
        seed.deserialize(&mut *self.samples).map(Some)
    }
}

impl<'de> MapAccess<'de> for Parts<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(&mut *self.samples)
    }
}
