//! Fetches writers' schemas in the background, for as long as the registry takes to answer.

use std::{sync::Arc, time::Duration};

use bellwire_connectors::{log::Bell, registry::Registry};
use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};
use tokio::{runtime::Handle, sync::mpsc};

use crate::plant::uptime;

/// An id may be registered after it was first asked for.
const UNKNOWN_FOR: Duration = Duration::from_secs(5);

const WAIT_EVERY: Duration = Duration::from_secs(10);

/// Far more than are in use at one time. One that is forgotten is fetched again.
const SCHEMAS_KEPT: usize = 256;

/// Forgets any one schema, if there are as many as are kept.
pub fn make_room<T>(by_id: &mut HashMap<u32, T>, is_schema: impl Fn(&T) -> bool) {
    let ids: Vec<_> = by_id.iter().filter(|(_, it)| is_schema(it)).map(|(id, _)| *id).collect();
    if ids.len() >= SCHEMAS_KEPT {
        by_id.remove(&ids[fastrand::usize(..ids.len())]);
    }
}

#[derive(Clone)]
pub enum Answer {
    Schema(Arc<str>),
    Unknown { at: Duration },
}

#[derive(Default)]
struct Answers {
    /// `None` while the question is out.
    by_id: Mutex<HashMap<u32, Option<Answer>>>,
    arrived: Condvar,
    last_wait: Mutex<Option<Duration>>,
}

impl Answers {
    fn note(&self, id: u32, answer: Answer) {
        let mut by_id = self.by_id.lock();
        if let Answer::Schema(_) = answer {
            make_room(&mut by_id, |it| matches!(it, Some(Answer::Schema(_))));
        }
        by_id.insert(id, Some(answer));
    }
}

#[derive(Clone)]
pub struct WriterSchemas {
    answers: Arc<Answers>,
    questions: mpsc::UnboundedSender<u32>,
}

impl WriterSchemas {
    pub fn start(registry: Registry, runtime: &Handle, bell: Bell) -> Self {
        let (questions, mut asked) = mpsc::unbounded_channel();
        let schemas = Self { answers: Arc::default(), questions };
        let (answers, again) = (schemas.answers.clone(), schemas.questions.downgrade());
        runtime.spawn(async move {
            while let Some(id) = asked.recv().await {
                match registry.schema(id).await {
                    Ok(found) => {
                        let unknown = Answer::Unknown { at: uptime() };
                        let answer = found.map_or(unknown, |text| Answer::Schema(text.into()));
                        answers.note(id, answer);
                        answers.arrived.notify_all();
                        bell.ring();
                    }
                    Err(error) => {
                        tracing::warn!("holding records that have schema {id}: {error:#}");
                        tokio::time::sleep(Duration::from_millis(500)).await;
                        again.upgrade().map(|questions| questions.send(id));
                    }
                }
            }
        });
        schemas
    }

    /// Asks if nobody has. It seldom waits, so that neither an outage nor a run of records with
    /// made-up ids holds the stage up.
    pub fn answer(&self, id: u32, wait: Duration) -> Option<Answer> {
        let (mut answers, now) = (self.answers.by_id.lock(), uptime());
        let mut last_wait = self.answers.last_wait.lock();
        let rested = last_wait.is_none_or(|at| now > at + WAIT_EVERY);
        let lapsed = |it: &Option<Answer>| matches!(it, Some(Answer::Unknown { at }) if now > *at + UNKNOWN_FOR);
        if answers.get(&id).is_none_or(lapsed) {
            answers.insert(id, None);
            self.questions.send(id).ok()?;
            if rested {
                *last_wait = Some(now);
                answers.retain(|_, it| !lapsed(it));
                self.answers.arrived.wait_for(&mut answers, wait);
            }
        }
        answers.get(&id).cloned().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_many_schemas_are_kept_and_no_open_question_is_dropped() {
        let answers = Answers::default();
        answers.by_id.lock().insert(0, None);
        for id in 1..1000 {
            answers.note(id, Answer::Schema("{}".into()));
            assert!([0, id].iter().all(|id| answers.by_id.lock().contains_key(id)));
        }
        assert_eq!(answers.by_id.lock().len(), SCHEMAS_KEPT + 1);
    }
}
