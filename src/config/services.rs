//! A `[services.NAME]` table feeds two types: the API's settings, and the pipeline's limits.

use std::collections::BTreeMap;

use bellwire_processors::Service;
use bellwire_schemas::Name;
use serde::Deserialize;
use toml::{
    Spanned,
    de::{DeTable, DeValue, Deserializer, Error},
};

use super::fields::keys_of;

/// Removes the limits from the document and reads them. An unknown key stays, to be refused there.
pub fn take_limits(document: &mut DeTable) -> Result<BTreeMap<Name, Service>, Error> {
    let mut all = BTreeMap::new();
    if let Some(DeValue::Table(services)) = document.get_mut("services").map(Spanned::get_mut) {
        for (name, service) in services.iter_mut() {
            let header = service.span();
            let DeValue::Table(table) = service.get_mut() else { continue };
            let limits = keys_of::<Service>().iter().filter_map(|key| table.remove_entry(*key));
            let limits = Deserializer::from(Spanned::new(header, limits.collect::<DeTable>()));
            all.insert(Name::from(&**name.get_ref()), Service::deserialize(limits)?);
        }
    }
    Ok(all)
}
