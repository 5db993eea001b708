//! Opt-outs and consents. Every change stays on the opt-outs topic, which is also their audit trail.

use bellwire_connectors::log::Record;
use bellwire_processors::Scopes;
use bellwire_schemas::{
    Choice, Choices, Digest, Millis, Name, Preference, PreferenceChange, Rejection,
    SuppressionRequest, check_name, internal,
};
use tokio::sync::mpsc;

use crate::{Front, FrontError, callbacks, front::from_log, mirror::Feed, scan::Scanner};

pub fn record(choices: &Choices) -> Record {
    // Longer than a digest, and never used again, so that compaction keeps the record.
    let key = rand::random::<[u8; 17]>().to_vec();
    Record::new(Some(key), Some(internal::encode(choices)))
}

impl Front {
    /// Returns once the choices are durable, and in force in this process. They apply in order.
    pub async fn choose(&self, all: &[Choices]) -> Result<(), FrontError> {
        let (rules, mut records) = (self.plant.rules(), Vec::new());
        for choices in all {
            // A misspelt category would leave the person subscribed.
            if let Some(category) =
                choices.category.as_ref().filter(|_| choices.choice != Choice::Lift)
            {
                rules.category(category)?;
            }
            choices.source.as_deref().map_or(Ok(()), |source| check_name("source", source))?;
            if choices.subjects.len() > Choices::MOST_SUBJECTS {
                return Err(Rejection::invalid("subjects", "at most 25,000 in one change").into());
            }
            records.push(record(choices));
        }
        from_log(self.plant.mirror.write(Feed::OptOuts, records)).await
    }

    pub async fn suppress(&self, request: &SuppressionRequest, by: Name) -> Result<(), FrontError> {
        self.choose(&[request.choices(Choice::OptOut, by)?]).await
    }

    /// Lifts the opt-out of exactly this scope. An address alone also loses its dead mark, and
    /// with the channel `sms` its STOP.
    pub async fn unsuppress(
        &self,
        request: &SuppressionRequest,
        by: Name,
    ) -> Result<(), FrontError> {
        let lift = request.choices(Choice::Lift, by)?;
        if request.address.is_some() && request.category.is_none() && request.channel.is_none() {
            let tombstones = lift.subjects.iter().map(|it| Record::new(Some(it.0.to_vec()), None));
            from_log(self.plant.mirror.write(Feed::DeadAddresses, tombstones.collect())).await?;
        }
        if request.address.is_some()
            && request.category.is_none()
            && request.channel == "sms".parse().ok()
        {
            let starts = lift.subjects.iter().copied().flat_map(callbacks::start);
            from_log(self.plant.mirror.write(Feed::OptOuts, starts.collect())).await?;
        }
        self.choose(&[lift]).await
    }

    /// One for each channel of each category.
    pub async fn preferences(&self, user: &str) -> Result<Vec<Preference>, FrontError> {
        from_log(self.plant.mirror.catch_up(Feed::OptOuts)).await?;
        let (rules, user) = (self.plant.rules(), Digest::of_user(user.trim()));
        let table = &self.plant.mirror.suppressions.read().choices;
        let each = rules.categories().iter().flat_map(|(name, category)| {
            category.channels.iter().map(move |&choice| {
                let allowed = |channel| {
                    table
                        .forbids([user].into_iter(), Scopes::new(name, channel), category.opt_in)
                        .is_none()
                };
                let locked = category.transactional;
                let enabled = locked || choice.channels().any(allowed);
                Preference {
                    category: name.clone(),
                    channel: choice,
                    enabled,
                    locked,
                    opt_in: category.opt_in,
                }
            })
        });
        Ok(each.collect())
    }

    pub async fn set_preferences(
        &self,
        user: &str,
        changes: Vec<PreferenceChange>,
        source: Option<Name>,
        by: Name,
    ) -> Result<(), FrontError> {
        check_name("user", user)?;
        let (rules, mut all) = (self.plant.rules(), Vec::new());
        for PreferenceChange { category, channel, enabled } in changes {
            if let Some(name) = category.as_ref().filter(|_| !enabled)
                && rules.category(name)?.transactional
            {
                return Err(Rejection::invalid(
                    "category",
                    format_args!("`{name}` is transactional, and cannot be turned off"),
                )
                .into());
            }
            let choice = if enabled { Choice::Consent } else { Choice::OptOut };
            let subjects = vec![Digest::of_user(user.trim())];
            all.push(Choices {
                choice,
                category,
                channel,
                subjects,
                at: Millis::now(),
                by: by.clone(),
                source: source.clone(),
            });
        }
        self.choose(&all).await
    }

    /// Every change, oldest first; with `only`, those about these subjects.
    pub fn choices(
        &self,
        only: Option<Vec<Digest>>,
    ) -> mpsc::Receiver<Result<Choices, FrontError>> {
        let ((sink, stream), plant) = (mpsc::channel(16), self.plant.clone());
        self.plant.runtime.spawn_blocking(move || {
            let topic = &plant.topics.opt_outs;
            let visit = |_, record: Record| {
                if Choices::is_key(record.key.as_deref().unwrap_or_default()) {
                    let mut choices: Choices = internal::decode(record.bytes())?;
                    choices
                        .subjects
                        .retain(|subject| only.as_ref().is_none_or(|only| only.contains(subject)));
                    if !choices.subjects.is_empty() {
                        sink.blocking_send(Ok(choices))?;
                    }
                }
                Ok(())
            };
            let scanned = Scanner::new(&*plant.log)
                .and_then(|mut it| it.scan((topic, 0), plant.log.bounds(topic, 0)?, visit));
            if let Err(error) = scanned {
                // The caller may have left.
                let _ = sink.blocking_send(Err(error.into()));
            }
        });
        stream
    }
}
