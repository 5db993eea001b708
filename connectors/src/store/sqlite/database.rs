//! One SQLite file, with a writer and a few readers that it never holds up.

use std::{path::Path, sync::Arc};

use anyhow::Context;
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};
use tokio::{sync::Mutex, task::spawn_blocking};

use crate::format::migrate;

const READERS: usize = 4;

// The log's position is committed once a write returns, so a write must survive a power cut.
const WRITER: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA cache_size = -16000;
    PRAGMA wal_autocheckpoint = 8000;
    PRAGMA journal_size_limit = 67108864;";

type Shared = Arc<Mutex<Connection>>;

pub struct Layout {
    pub file: &'static str,
    pub secure_delete: &'static str,
    /// As [`migrate`] takes them.
    pub steps: &'static [&'static str],
}

impl Layout {
    pub fn check_format(&self, file: &Connection) -> anyhow::Result<()> {
        crate::format::version(file, self.steps).map(drop)
    }
}

pub struct Database {
    readers: Vec<Shared>,
    writer: Shared,
}

impl Database {
    pub async fn open(data_dir: &Path, layout: &'static Layout) -> anyhow::Result<Self> {
        let (folder, path) = (data_dir.to_owned(), data_dir.join(layout.file));
        let context = format!("cannot open the store {}", path.display());
        let opened = spawn_blocking(move || {
            std::fs::create_dir_all(folder)?;
            let mut writer = Connection::open(&path)?;
            writer.execute_batch(WRITER)?;
            writer.pragma_update(None, "secure_delete", layout.secure_delete)?;
            migrate(&mut writer, layout.steps)?;
            let share = |connection| Arc::new(Mutex::new(connection));
            let readers = (0..READERS).map(|_| reader(&path).map(share));
            let readers = readers.collect::<Result<_, _>>()?;
            anyhow::Ok(Self { readers, writer: share(writer) })
        });
        opened.await?.context(context)
    }

    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let idle = self.readers.iter().find(|reader| reader.try_lock().is_ok());
        run(idle.unwrap_or_else(|| &self.readers[fastrand::usize(..READERS)]), work).await
    }

    pub async fn transact<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        run(&self.writer, |connection| {
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let done = work(&transaction)?;
            transaction.commit()?;
            Ok(done)
        })
        .await
    }
}

pub fn reader(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Connection::open_with_flags(path, flags)
}

/// Callers queue for the connection before taking a thread, so abandoned calls do not pile up.
async fn run<T: Send + 'static>(
    connection: &Shared,
    work: impl FnOnce(&mut Connection) -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    let mut connection = connection.clone().lock_owned().await;
    spawn_blocking(move || work(&mut connection)).await?
}
