//! One Bellwire process: starts the stages that its roles call for, and stops them in order.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use bellwire_connectors::{log::Away, telemetry::Tracer};
use tokio::{
    task::{JoinSet, spawn_blocking},
    time::{Instant, sleep},
};

use crate::{
    Front, Role, Settings, callbacks, contacts, deliver,
    plant::Plant,
    projection, receipts, route,
    runner::{IDLE, Worker},
    tally,
    topics::RouteGroup,
};

/// Deliver waits up to 15 s for requests in flight, and then there is a commit to make.
const DRAIN_FOR: Duration = Duration::from_secs(25);
/// Time for the last outcomes to reach the receipts and the store.
const AFTERGLOW: Duration = Duration::from_millis(400);

pub struct Node {
    front: Arc<Front>,
    queue_readers: JoinSet<()>,
    senders: Vec<Worker>,
    recorders: Vec<Worker>,
}

impl Node {
    /// Waits for Kafka, and creates missing topics and tables. The stages join their groups in the background.
    pub async fn start(settings: Settings, roles: &[Role]) -> Result<Self> {
        let has = |role| roles.contains(&role);
        for role in roles {
            if let Role::Deliver(Some(name)) = role {
                ensure!(settings.providers.contains_key(name), "there is no provider `{name}`");
            }
        }
        // Before anything is created, so that a bad key file changes nothing.
        let mut providers = Vec::new();
        for (name, provider) in &settings.providers {
            if roles.iter().any(|role| role.delivers(name)) {
                let opened = provider.open().with_context(|| format!("providers.{name}"))?;
                providers.push((name.clone(), opened, provider.channel()));
            }
        }

        let plant = loop {
            match Plant::open(settings.clone()).await {
                Err(error) if error.is::<Away>() => tracing::warn!("waiting for Kafka: {error:#}"),
                opened => break opened?,
            }
            sleep(IDLE).await;
        };
        let (mut senders, mut recorders) = (Vec::new(), Vec::new());
        if has(Role::Route) {
            for group in RouteGroup::ALL {
                senders.push(route::spawn(&plant, group)?);
            }
        }
        for (name, provider, channel) in providers {
            senders.push(deliver::spawn(&plant, &name, provider, channel)?);
        }
        let mut queue_readers = JoinSet::new();
        if has(Role::Callbacks) {
            for channel in plant.topics.callbacks.keys() {
                senders.push(callbacks::spawn(&plant, *channel)?);
            }
            queue_readers = callbacks::read_queues(&plant);
        }
        if has(Role::Receipts) {
            recorders.extend([receipts::spawn(&plant)?, tally::spawn(&plant)?]);
        }
        if has(Role::Store) {
            recorders.push(projection::spawn(&plant)?);
            // Nobody else can write to the embedded log.
            if plant.settings.kafka.is_some() {
                recorders.push(contacts::stage::spawn(&plant)?);
            }
        }
        let stages = senders.iter().chain(&recorders).map(|it| it.readiness.clone()).collect();
        Ok(Self {
            front: Arc::new(Front::new(plant, stages, roles)),
            queue_readers,
            senders,
            recorders,
        })
    }

    pub fn front(&self) -> Arc<Front> {
        self.front.clone()
    }

    /// Finishes what is on the wire, commits, and leaves the groups, so that nothing is repeated.
    pub async fn stop(mut self) -> Result<()> {
        self.queue_readers.shutdown().await;
        let deadline = Instant::now() + DRAIN_FOR;
        stop_all(&self.senders, deadline).await?;
        if !self.senders.is_empty() && !self.recorders.is_empty() {
            sleep(AFTERGLOW).await;
        }
        stop_all(&self.recorders, deadline + AFTERGLOW).await?;
        let plant = self.front.plant.clone();
        Ok(spawn_blocking(move || plant.tracer.iter().for_each(Tracer::close)).await?)
    }
}

async fn stop_all(workers: &[Worker], deadline: Instant) -> Result<()> {
    workers.iter().for_each(Worker::ask_to_stop);
    while let Some(worker) = workers.iter().find(|worker| !worker.has_stopped()) {
        if Instant::now() > deadline {
            let group = &worker.readiness.group;
            bail!("{group} could not make its last commit, and will go on from the one before");
        }
        sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}
