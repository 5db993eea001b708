//! A provider's table is flat in the file, and nested by kind in [`ProviderSettings`]. Serde's own
//! flattening would lose line numbers and let unknown keys through.

use anyhow::{Context, Result};
use bellwire_connectors::providers::ProviderSettings;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::fields::keys_of;

/// Turns `{ kind = "apns", rate, topic }` into `{ kind = { apns = { topic } }, rate }`.
pub fn nest_by_kind(document: &mut DeTable) -> Result<()> {
    let Some(DeValue::Table(providers)) = document.get_mut("providers").map(Spanned::get_mut)
    else {
        return Ok(());
    };
    let common = keys_of::<ProviderSettings>();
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
