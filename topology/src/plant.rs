//! What all the stages of one process share.

use std::{
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use anyhow::Result;
use bellwire_connectors::{
    links::Links,
    log::{EmbeddedLog, KafkaLog, Log, Reader},
    registry::Registry,
    state::StateFolder,
    store::{self, Store},
};
use bellwire_processors::Directory;
use tokio::{runtime::Handle, task::spawn_blocking};

use crate::{Settings, mirror::Mirror, topics::Topics};

/// The monotonic clock, as the processors take it.
pub fn uptime() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

pub struct Plant {
    pub settings: Settings,
    pub directory: Directory,
    pub log: Arc<dyn Log>,
    pub topics: Arc<Topics>,
    pub mirror: Arc<Mirror>,
    pub links: Arc<Links>,
    pub store: Arc<dyn Store>,
    pub registry: Option<Registry>,
    pub state: StateFolder,
    pub runtime: Handle,
}

impl Plant {
    /// In the background, since closing a Kafka client waits for its last fetch.
    pub fn close(&self, reader: Option<Box<dyn Reader>>) {
        if let Some(reader) = reader {
            self.runtime.spawn_blocking(move || drop(reader));
        }
    }

    pub async fn open(settings: Settings) -> Result<Arc<Self>> {
        let directory = settings.directory()?;
        let registry = settings.kafka.as_ref().and_then(|kafka| kafka.schema_registry.as_ref());
        let registry = registry.map(|url| Registry::new(url.expose())).transpose()?;
        let (settings, log, topics) = spawn_blocking(|| {
            let log: Arc<dyn Log> = match &settings.kafka {
                Some(kafka) => Arc::new(KafkaLog::new(kafka)?),
                None => Arc::new(EmbeddedLog::open(&settings.data_dir)?),
            };
            let topics = Arc::new(Topics::create(&*log, &settings)?);
            anyhow::Ok((settings, log, topics))
        })
        .await??;

        let store = store::open(&settings.store, &settings.data_dir).await?;
        let (mirror, deployment) = Mirror::start(log.clone(), topics.clone()).await?;
        let state =
            StateFolder::claim(&settings.data_dir.join(format!("state-{:016x}", deployment.id)))?;
        let links = Arc::new(Links::new(deployment.secret, settings.public_url.clone()));
        let runtime = Handle::current();
        Ok(Arc::new(Self {
            settings,
            directory,
            log,
            topics,
            mirror,
            links,
            store,
            registry,
            state,
            runtime,
        }))
    }
}
