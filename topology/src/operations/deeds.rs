//! Who did what, and when: the commands topic in words.

use std::collections::VecDeque;

use bellwire_schemas::{
    Cancellation, Command, Name,
    campaign::{Act, Action},
    internal,
    operations::Deed,
};
use foldhash::HashMap;

use crate::{Front, FrontError, front::blocking, scan::Scanner};

impl Front {
    pub(super) async fn note(&self, by: Name, what: String) -> Result<(), FrontError> {
        self.order(by, |act| Command::Noted { act, what }).await
    }

    /// The latest, newest first.
    pub async fn deeds(&self, limit: usize) -> Result<Vec<Deed>, FrontError> {
        let plant = self.plant.clone();
        blocking(move || {
            let (topic, mut names) = (&plant.topics.commands, HashMap::default());
            let (mut scanner, mut deeds) = (Scanner::new(&*plant.log)?, VecDeque::new());
            scanner.scan((topic, 0), plant.log.bounds(topic, 0)?, |_, record| {
                let command = internal::decode(record.bytes()).ok();
                if let Some((Act { by, at, .. }, what)) =
                    command.and_then(|it| tell(it, &mut names))
                {
                    deeds.push_front(Deed { at, by, what });
                    deeds.truncate(limit);
                }
                Ok(())
            })?;
            Ok(deeds.into())
        })
        .await
    }
}

/// `None` for what Bellwire does by itself. `names` are the campaigns' so far.
fn tell(command: Command, names: &mut HashMap<u64, Name>) -> Option<(Act, String)> {
    Some(match command {
        Command::Found { .. } => return None,
        Command::Noted { act, what } => (act, what),
        Command::Pause { act, scope } => (act, format!("paused {scope}")),
        Command::Resume { act, scope } => (act, format!("resumed {scope}")),
        Command::ConfirmStale { act, provider, .. } => {
            (act, format!("confirmed the dead addresses of provider {provider}"))
        }
        Command::Requeued { act, letters } => {
            let count: u64 = letters.iter().map(|run| run.end - run.start).sum();
            (act, format!("requeued dead letters: {count}"))
        }
        Command::Cancel { act, what: Cancellation { service, id: Some(id), .. } } => {
            (act, format!("cancelled {service}/{id}"))
        }
        Command::Cancel { act, what: Cancellation { service, category, since, until, .. } } => {
            let category = category.as_deref().unwrap_or("every category");
            (act, format!("cancelled {service}'s events in {category}, from {since} to {until}"))
        }
        Command::Campaign { campaign, act, action } => {
            let verb = match action {
                Action::Create { name, .. } => {
                    names.insert(campaign, name);
                    "created"
                }
                Action::Arm => "armed",
                Action::Disarm => "disarmed",
                Action::Fire { start_at: None } => "fired",
                Action::Fire { .. } => "scheduled",
                Action::Pause => "paused",
                Action::Resume => "resumed",
                Action::Cancel => "cancelled",
                Action::SetPace { .. } => "changed the pace of",
                Action::Delete => "deleted",
                Action::Reserve { .. }
                | Action::Staged(_)
                | Action::Brake(_)
                | Action::Finish
                | Action::Notified(_)
                | Action::Purged { .. } => return None,
            };
            (act, format!("{verb} campaign {}", names.get(&campaign)?))
        }
    })
}
