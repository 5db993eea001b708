//! Moves events from SQS queues to the callbacks topics.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use bellwire_connectors::{
    callbacks::{
        Callback, Source,
        amazon::{Amazon, Queue},
    },
    providers::ProviderSettings,
};
use bellwire_schemas::Name;
use tokio::{task::JoinSet, time::sleep};

use super::intake::take;
use crate::plant::Plant;

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Dropping the tasks loses nothing: what they have not deleted comes back.
pub fn read_queues(plant: &Arc<Plant>) -> JoinSet<()> {
    let mut readers = JoinSet::new();
    for (provider, source) in plant.sources.read().iter() {
        let Source::Amazon(amazon) = &**source else { continue };
        for (place, queue) in amazon.queues.iter().enumerate() {
            for _ in 0..queue.readers {
                readers.spawn(keep_reading(plant.clone(), provider.clone(), place));
            }
        }
    }
    readers
}

async fn keep_reading(plant: Arc<Plant>, provider: Name, place: usize) {
    let mut pause = Duration::ZERO;
    loop {
        // Looked up each time, since a reload may bring new credentials.
        let source = plant.sources.read().get(&provider).cloned();
        let Some(Source::Amazon(amazon)) = source.as_deref() else { return };
        let Some(queue) = amazon.queues.get(place) else { return };
        match move_batch(&plant, &provider, amazon, queue).await {
            Ok(()) => pause = Duration::ZERO,
            Err(error) => {
                tracing::warn!(%provider, queue = %queue.url, "events wait in SQS: {error:#}");
                pause = (pause * 2).clamp(Duration::from_secs(1), LONGEST_PAUSE);
                sleep(pause).await;
            }
        }
    }
}

async fn move_batch(plant: &Plant, provider: &str, amazon: &Amazon, queue: &Queue) -> Result<()> {
    let (mut letters, mut formats) = (Vec::new(), Vec::new());
    for letter in queue.receive().await? {
        match amazon.verify_queued(letter.body.as_bytes()).await {
            Ok(format) => {
                letters.push(letter);
                formats.push(format);
            }
            // Our own settings may be what is wrong, so it is left to the queue's redrive policy.
            Err(refusal) => tracing::warn!(provider, "a message stays in SQS: {refusal}"),
        }
    }
    let mut callbacks = Vec::new();
    for (letter, format) in letters.iter().zip(formats) {
        let Some(format) = format else { continue };
        let callback = Callback { format, provider, token: None, body: letter.body.as_bytes() };
        callbacks.push((callback, callback.events(&plant.links).unwrap_or_default()));
    }
    take(plant, callbacks).await?;
    queue.delete(letters).await
}

/// Tests a provider's `events` table, and says in a line what it found.
pub async fn check_queues(provider: &ProviderSettings) -> Result<String> {
    let mut found = Vec::new();
    if let Some(Source::Amazon(amazon)) = Source::of(provider)? {
        for queue in &amazon.queues {
            let depth = queue.depth().await.with_context(|| queue.url.to_string())?;
            found.push(format!("{} holds about {depth}", queue.url));
        }
    }
    Ok(if found.is_empty() { "no queue, so SNS must post them".into() } else { found.join("; ") })
}
