//! Tests the settings and whatever they point at, changing nothing and notifying nobody.

use anyhow::{Result, ensure};
use bellwire_connectors::{
    log::{KafkaLog, KafkaSettings},
    providers::{Kind, ProviderSettings},
    registry::Registry,
    store,
};
use bellwire_schemas::Channel;
use futures_util::{
    FutureExt,
    future::{LocalBoxFuture, join_all},
};

use crate::{Settings, callbacks::check_queues};

pub struct Finding {
    /// The part of the configuration, such as `providers.ios`.
    pub subject: String,
    pub result: Result<String>,
}

pub async fn check(settings: &Settings) -> Vec<Finding> {
    let mut checks: Vec<(String, LocalBoxFuture<Result<String>>)> = vec![
        ("categories".into(), async { categories(settings) }.boxed_local()),
        (
            "templates".into(),
            async { Ok(format!("{} compile", settings.rules.templates().names().count())) }
                .boxed_local(),
        ),
        ("store".into(), store::check(&settings.store, &settings.data_dir).boxed_local()),
    ];
    if let Some(kafka) = &settings.kafka {
        checks.push(("kafka".into(), brokers(kafka.clone()).boxed_local()));
        if let Some(url) = &kafka.schema_registry {
            let subjects = async {
                Ok(format!("it has {} subjects", Registry::new(url.expose())?.subjects().await?))
            };
            checks.push(("kafka.schema_registry".into(), subjects.boxed_local()));
        }
    }
    if let Some(telemetry) = &settings.telemetry {
        checks.push(("telemetry".into(), telemetry.check().boxed_local()));
    }
    for (name, provider) in &settings.providers {
        checks.push((format!("providers.{name}"), provider.check().boxed_local()));
        if provider.events.is_some() {
            checks.push((format!("providers.{name}.events"), check_queues(provider).boxed_local()));
        }
    }
    join_all(
        checks.into_iter().map(|(subject, check)| check.map(|result| Finding { subject, result })),
    )
    .await
}

fn categories(settings: &Settings) -> Result<String> {
    let (directory, categories) = (settings.directory()?, settings.rules.categories());
    for (name, category) in categories {
        let mut channels = category.channels.iter().flat_map(|choice| choice.channels());
        let served = channels.any(|channel| directory.serves(channel));
        ensure!(served, "no provider serves any channel of `{name}`");
        let is_smtp = |it: &ProviderSettings| matches!(it.kind, Kind::Smtp(_));
        let by_smtp = category.channels.iter().any(|choice| choice.covers(Channel::Email))
            && settings.providers.values().any(is_smtp);
        ensure!(
            !by_smtp || category.transactional || settings.public_url.is_some(),
            "mail in `{name}` carries an unsubscribe link, which needs server.public_url"
        );
    }
    Ok(format!("{} defined, each with a provider", categories.len()))
}

async fn brokers(kafka: KafkaSettings) -> Result<String> {
    let replication = kafka.replication.map_or(1, |it| usize::from(it.get()));
    let count = tokio::task::spawn_blocking(move || KafkaLog::new(&kafka)?.brokers()).await??;
    ensure!(count >= replication, "replication is {replication}, and {count} brokers answer");
    Ok(format!("brokers that answer: {count}"))
}
