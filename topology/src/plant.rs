//! What all the stages of one process share.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use anyhow::Result;
use bellwire_connectors::{
    links::Links,
    log::{EmbeddedLog, KafkaLog, Log, Reader},
    providers::Provider,
    registry::Registry,
    state::StateFolder,
    store::{self, Store},
    telemetry::Tracer,
};
use bellwire_processors::{Directory, Pick, Plan, Rules, ScopeCache, Selector};
use bellwire_schemas::{Lane, Millis, Name, Person, Rate, operations::Path};
use parking_lot::{Mutex, RwLock};
use tokio::{
    runtime::{Handle, RuntimeMetrics},
    task::spawn_blocking,
};

use crate::{
    Metrics, Settings,
    callbacks::{self, Sources},
    mirror::Mirror,
    topics::Topics,
};

/// The monotonic clock, as the processors take it.
pub fn uptime() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

/// The settings that can change while the process runs.
struct Live {
    rules: Arc<Rules>,
    quotas: BTreeMap<Name, Rate>,
}

impl Live {
    fn of(settings: &Settings) -> Self {
        let quotas =
            settings.providers.iter().map(|(name, provider)| (name.clone(), provider.rate()));
        Self { rules: Arc::new(settings.rules.clone()), quotas: quotas.collect() }
    }
}

pub struct Plant {
    live: RwLock<Live>,
    /// Providers that have been opened anew, until their senders take them.
    pub replacements: Mutex<BTreeMap<Name, Box<dyn Provider>>>,
    pub sources: RwLock<Sources>,
    pub metrics: Metrics,
    /// The senders' runtimes.
    pub senders: Mutex<Vec<RuntimeMetrics>>,
    /// As they were at the start.
    pub settings: Settings,
    pub directory: Directory,
    pub log: Arc<dyn Log>,
    pub topics: Arc<Topics>,
    pub mirror: Arc<Mirror>,
    pub links: Arc<Links>,
    pub store: Arc<dyn Store>,
    pub registry: Option<Registry>,
    pub tracer: Option<Tracer>,
    pub state: StateFolder,
    pub runtime: Handle,
}

impl Plant {
    pub fn rules(&self) -> Arc<Rules> {
        self.live.read().rules.clone()
    }

    pub fn quota(&self, provider: &str) -> Rate {
        self.live.read().quotas.get(provider).copied().unwrap_or(Rate::MAX)
    }

    pub fn is_paused(&self, provider: &str, lane: Option<Lane>, service: Option<&str>) -> bool {
        let controls = self.mirror.controls.read();
        !controls.pauses().is_empty() && {
            let channel = self.directory.channel(provider);
            controls.is_paused(Path { provider: Some(provider), channel, lane, service })
        }
    }

    /// The person's addresses, up to the first channel that has a usable one.
    pub fn select(
        &self,
        (plan, person): (&Plan, &Person),
        scopes: &mut ScopeCache,
        now: Millis,
        picks: &mut Vec<Pick>,
    ) {
        let (directory, suppressions) = (&self.directory, &self.mirror.suppressions.read());
        Selector { directory, suppressions, scopes, now }.select(plan, person, picks);
    }

    /// For showing a user from the log.
    pub fn unless_erased(&self, user: Option<&Name>) -> Option<Name> {
        user.filter(|it| !self.mirror.suppressions.read().erased_since(it, Millis(0))).cloned()
    }

    /// How long this process's senders have been busy, in all.
    pub fn sending_time(&self) -> Duration {
        self.senders.lock().iter().map(|sender| sender.worker_total_busy_duration(0)).sum()
    }

    pub fn take_up(&self, settings: &Settings) {
        *self.live.write() = Live::of(settings);
    }

    /// In the background, since closing a Kafka client waits for its last fetch.
    pub fn close(&self, reader: Option<Box<dyn Reader>>) {
        if let Some(reader) = reader {
            self.runtime.spawn_blocking(move || drop(reader));
        }
    }

    pub async fn open(settings: Settings) -> Result<Arc<Self>> {
        let directory = settings.directory()?;
        let sources = RwLock::new(callbacks::sources(&settings)?);
        let registry = settings.kafka.as_ref().and_then(|kafka| kafka.schema_registry.as_ref());
        let registry = registry.map(|url| Registry::new(url.expose())).transpose()?;
        let tracer = settings.telemetry.as_ref().map(Tracer::new).transpose()?;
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
            live: RwLock::new(Live::of(&settings)),
            replacements: Mutex::default(),
            sources,
            metrics: Metrics::new(),
            senders: Mutex::default(),
            settings,
            directory,
            log,
            topics,
            mirror,
            links,
            store,
            registry,
            tracer,
            state,
            runtime,
        }))
    }
}
