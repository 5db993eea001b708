//! What the platform team decides: the categories, and who may use them.

use std::{collections::BTreeMap, time::Duration};

use bellwire_schemas::{
    ChannelChoice, Content, Lane, Message, Millis, Name, Rate, Reason, Rejection, Span, Subject,
};
use serde::Deserialize;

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
        Message { subject, content, transactional, expires_at, known_at, recipients: Vec::new() }
    }

    pub fn pace(&self) -> Rate {
        let default = if self.lane == Lane::Bulk { Rate::per_second(1000.0) } else { Rate::MAX };
        self.pace.unwrap_or(default)
    }

    fn problem(&self) -> Option<&'static str> {
        if self.lane == Lane::Urgent && self.services.is_none() {
            Some("services: an urgent category must list the services that may use it")
        } else if self.channels.is_empty() {
            Some("channels: name at least one")
        } else if self.lifetime() > Self::LONGEST_TTL {
            Some("ttl: at most 28 days")
        } else {
            None
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Rules {
    categories: BTreeMap<Name, Category>,
}

#[derive(Debug, thiserror::Error)]
#[error("categories.{name}.{problem}")]
pub struct BadCategory {
    pub name: Name,
    pub problem: &'static str,
}

impl Rules {
    pub fn new(categories: BTreeMap<Name, Category>) -> Result<Self, BadCategory> {
        for (name, category) in &categories {
            if let Some(problem) = category.problem() {
                return Err(BadCategory { name: name.clone(), problem });
            }
        }
        Ok(Self { categories })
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
