//! What the platform team decides: the categories, and who may use them.

use std::{collections::BTreeMap, time::Duration};

use bellwire_schemas::{
    ChannelChoice, Content, Lane, Message, Millis, Name, Rate, Reason, Rejection, Share, Span,
    Subject,
};
use serde::Deserialize;

use crate::{Cap, DigestRule, Label, QuietHours, Service, Templates};

const HOUR: Duration = Duration::from_secs(3600);

/// A `[categories.NAME]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Category {
    pub lane: Lane,
    /// Absent: any service.
    pub services: Option<Vec<Name>>,
    pub transactional: bool,
    pub channels: Vec<ChannelChoice>,
    pub ttl: Option<Span>,
    pub pace: Option<Rate>,
    pub dedupe: Span,
    /// Go on to the next channel when one fails for good.
    pub fallback: bool,
    /// Go on also when an accepted message is not reported as delivered in this time.
    pub fallback_after: Option<Span>,
    pub quiet_hours: Option<QuietHours>,
    /// Nothing is sent without recorded consent.
    pub opt_in: bool,
    pub label: Option<Label>,
    pub digest: Option<DigestRule>,
    /// The people whose pushes carry a token for the app to report with.
    pub track: Share,
}

impl Default for Category {
    fn default() -> Self {
        Self {
            lane: Lane::Normal,
            services: None,
            transactional: false,
            channels: vec![ChannelChoice::Push],
            ttl: None,
            pace: None,
            dedupe: Span(24 * HOUR),
            fallback: true,
            fallback_after: None,
            quiet_hours: None,
            opt_in: false,
            label: None,
            digest: None,
            track: Share::default(),
        }
    }
}

impl Category {
    /// The longest that FCM stores a message.
    pub const LONGEST_TTL: Duration = Duration::from_secs(28 * 24 * 3600);

    pub fn lifetime(&self) -> Duration {
        let default = if self.lane == Lane::Urgent { HOUR / 6 } else { 24 * HOUR };
        self.ttl.map_or(default, |ttl| ttl.0)
    }

    /// The lifetime that a sender asks for, or else the category's.
    pub fn lifetime_with(&self, asked: Option<Span>) -> Result<Duration, Rejection> {
        let lifetime = asked.map_or(self.lifetime(), |ttl| ttl.0);
        if lifetime > Self::LONGEST_TTL {
            return Err(Rejection::invalid("ttl", "at most 28 days"));
        }
        Ok(lifetime)
    }

    /// With no recipients yet.
    pub fn message(&self, subject: Subject, content: Content, expires_at: Millis) -> Message {
        let (known_at, transactional) = (subject.taken_at, self.transactional);
        Message {
            subject,
            content,
            transactional,
            needs_consent: self.opt_in,
            expires_at,
            known_at,
            yields_at: None,
            track: self.track,
            trace: None,
            recipients: Vec::new(),
        }
    }

    pub fn pace(&self) -> Rate {
        let default = if self.lane == Lane::Bulk { Rate::per_second(1000.0) } else { Rate::MAX };
        self.pace.unwrap_or(default)
    }

    /// Transactional categories are exempt.
    pub fn quiet_hours(&self) -> Option<&QuietHours> {
        self.quiet_hours.as_ref().filter(|_| !self.transactional)
    }

    fn problem(&self) -> Option<&'static str> {
        if self.lane == Lane::Urgent && self.services.is_none() {
            Some("services: an urgent category must list the services that may use it")
        } else if self.channels.is_empty() {
            Some("channels: name at least one")
        } else if self.lifetime() > Self::LONGEST_TTL {
            Some("ttl: at most 28 days")
        } else if self.opt_in && self.transactional {
            Some("opt_in: a transactional category is sent whatever people choose")
        } else if self.digest.is_some() && self.lane == Lane::Urgent {
            Some("digest: an urgent message cannot wait for one")
        } else if self.fallback_after.is_some() && !self.fallback {
            Some("fallback_after: it has no effect with fallback = false")
        } else {
            self.quiet_hours.as_ref()?.problem()
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Rules {
    categories: BTreeMap<Name, Category>,
    services: BTreeMap<Name, Service>,
    caps: BTreeMap<Name, Cap>,
    templates: Templates,
}

#[derive(Debug, thiserror::Error)]
#[error("{table}.{name}.{problem}")]
pub struct BadRule {
    table: &'static str,
    name: Name,
    problem: &'static str,
}

fn check<T>(
    table: &'static str,
    all: &BTreeMap<Name, T>,
    problem: impl Fn(&str, &T) -> Option<&'static str>,
) -> Result<(), BadRule> {
    let bad = all.iter().find_map(|(name, it)| {
        Some(BadRule { table, name: name.clone(), problem: problem(name, it)? })
    });
    bad.map_or(Ok(()), Err)
}

/// Whether it can be part of a topic's, a group's or a file's name.
pub fn is_plain(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
}

impl Rules {
    pub fn new(categories: BTreeMap<Name, Category>) -> Result<Self, BadRule> {
        check("categories", &categories, |_, category| category.problem())?;
        Ok(Self { categories, ..Self::default() })
    }

    pub fn with_services(self, services: BTreeMap<Name, Service>) -> Result<Self, BadRule> {
        check("services", &services, |name, service| {
            let problem =
                "own_topics: the service's name must then be 1 to 64 letters, digits, - or _";
            (service.own_topics && !is_plain(name)).then_some(problem)
        })?;
        Ok(Self { services, ..self })
    }

    pub fn with_caps(self, caps: BTreeMap<Name, Cap>) -> Result<Self, BadRule> {
        check("caps", &caps, |_, cap| {
            cap.categories.iter().find_map(|name| match self.categories.get(name) {
                None => Some("categories: one of them is not defined"),
                Some(it) => (it.lane == Lane::Urgent)
                    .then_some("categories: an urgent category cannot be capped"),
            })
        })?;
        Ok(Self { caps, ..self })
    }

    pub fn with_templates(self, templates: Templates) -> Result<Self, BadRule> {
        check("categories", &self.categories, |_, category| {
            templates
                .require(&category.digest.as_ref()?.template)
                .err()
                .map(|_| "digest.template: there is no such template")
        })?;
        Ok(Self { templates, ..self })
    }

    pub fn templates(&self) -> &Templates {
        &self.templates
    }

    pub fn service(&self, name: &str) -> &Service {
        self.services.get(name).unwrap_or(Service::UNLIMITED)
    }

    pub fn own_topic_services(&self) -> impl Iterator<Item = &Name> {
        self.services.iter().filter(|(_, service)| service.own_topics).map(|(name, _)| name)
    }

    pub fn caps(&self) -> &BTreeMap<Name, Cap> {
        &self.caps
    }

    pub fn categories(&self) -> &BTreeMap<Name, Category> {
        &self.categories
    }

    pub fn category(&self, name: &str) -> Result<&Category, Rejection> {
        self.categories.get(name).ok_or_else(|| {
            let problem = format_args!("there is no category `{name}`");
            Rejection::new(Reason::UnknownCategory, "category", problem)
        })
    }

    /// The category, if the service may use it.
    pub fn permit(&self, service: &str, name: &str) -> Result<&Category, Rejection> {
        let category = self.category(name)?;
        match &category.services {
            Some(allowed) if !allowed.iter().any(|it| it == service) => {
                let problem = format_args!("service `{service}` may not send `{name}`");
                Err(Rejection::new(Reason::NotAllowed, "category", problem))
            }
            _ => Ok(category),
        }
    }
}
