//! The file's values as they were read, to tell what a new version changes.

use anyhow::{Result, ensure};
use serde::Deserialize;
use toml::{
    Spanned, Table,
    de::{DeTable, Deserializer, Error},
};

/// It holds secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Written(Table);

impl Written {
    pub(super) fn of(document: &Spanned<DeTable>) -> Result<Self, Error> {
        Table::deserialize(Deserializer::from(document.clone())).map(Self)
    }

    fn table(&self, path: &[&str], but_for: &str) -> Table {
        let table = path.iter().try_fold(&self.0, |outer, name| outer.get(*name)?.as_table());
        let mut table = table.cloned().unwrap_or_default();
        table.remove(but_for);
        table
    }

    /// Fails if it differs in something that is fixed once the process has started.
    pub fn check_can_follow(&self, running: &Self) -> Result<()> {
        for (name, changeable) in [
            ("server", "admin_key"),
            ("kafka", ""),
            ("store", ""),
            ("callbacks", ""),
            ("telemetry", ""),
        ] {
            let [new, old] = [self, running].map(|it| it.table(&[name], changeable));
            for key in new.keys().chain(old.keys()) {
                ensure!(new.get(key) == old.get(key), "{name}.{key}: a change needs a restart");
            }
        }
        Ok(())
    }

    /// Whether the provider's connections would serve as they are.
    pub fn keeps_provider(&self, running: &Self, name: &str) -> bool {
        let [new, old] = [self, running].map(|it| it.table(&["providers", name], "rate"));
        new == old
    }
}
