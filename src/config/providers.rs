//! A provider's table is flat in the file, and nested by kind in [`ProviderSettings`]. Serde's own
//! flattening would lose line numbers and let unknown keys through.

use anyhow::{Context, Result};
use bellwire_connectors::providers::ProviderSettings;
use serde::{
    Deserialize, Deserializer,
    de::{Error, Visitor, value},
    forward_to_deserialize_any,
};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

/// Turns `{ kind = "apns", rate, topic }` into `{ kind = { apns = { topic } }, rate }`.
pub fn nest_by_kind(document: &mut DeTable) -> Result<()> {
    let Some(DeValue::Table(providers)) = document.get_mut("providers").map(Spanned::get_mut)
    else {
        return Ok(());
    };
    let common = common_keys();
    for (name, provider) in providers.iter_mut() {
        let header = provider.span();
        let DeValue::Table(table) = provider.get_mut() else { continue };
        let (key, kind) = table.remove_entry("kind").with_context(|| {
            format!("providers.{name}: `kind` is missing; write kind = \"apns\", for example")
        })?;
        let variant = (kind.get_ref().as_str())
            .with_context(|| format!("providers.{name}.kind: expected a string"))?;

        let (shared, own): (Vec<_>, Vec<_>) = (std::mem::take(table).into_iter())
            .partition(|(key, _)| common.contains(&key.get_ref().as_ref()));
        let nested = DeTable::from_iter([(
            Spanned::new(kind.span(), variant.to_owned().into()),
            Spanned::new(header, DeValue::Table(own.into_iter().collect())),
        )]);
        table.extend(shared);
        table.insert(key, Spanned::new(kind.span(), DeValue::Table(nested)));
    }
    Ok(())
}

/// The keys that every kind has: the fields of [`ProviderSettings`], as it tells them to serde.
pub fn common_keys() -> &'static [&'static str] {
    let mut fields: &[&str] = &[];
    let _ = ProviderSettings::deserialize(FieldNames(&mut fields));
    fields
}

struct FieldNames<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = value::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(Error::custom("only the names are wanted"))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
