//! What operators ask for and are shown.

mod audit;
mod backlog;
mod dead;
mod replay;

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::{
    audit::{AuditReport, AuditRequest, Gap, Missing},
    backlog::{Backlog, BacklogState, PipelineStage, ProviderHealth, Throughput},
    dead::{DeadLetter, DeadPage, OpenedLetter, RequeueReport, RequeueRequest},
    replay::{ReplayItem, ReplayReport, ReplayRequest, Skip},
};
use crate::{Channel, ChannelChoice, Lane, Millis, Name};

/// What can be paused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    #[schema(value_type = String)]
    Provider(Name),
    #[schema(value_type = String)]
    Channel(ChannelChoice),
    Lane(Lane),
    #[schema(value_type = String)]
    Service(Name),
}

/// As much as is known of where some messages are going.
#[derive(Clone, Copy, Debug, Default)]
pub struct Path<'a> {
    pub provider: Option<&'a str>,
    pub channel: Option<Channel>,
    pub lane: Option<Lane>,
    pub service: Option<&'a str>,
}

impl Scope {
    pub fn parse(kind: &str, name: &str) -> Result<Self, String> {
        match kind {
            "provider" => Ok(Self::Provider(name.into())),
            "channel" => name.parse().map(Self::Channel),
            "lane" => name.parse().map(Self::Lane),
            "service" => Ok(Self::Service(name.into())),
            _ => Err("expected a provider, channel, lane or service".into()),
        }
    }

    pub fn covers(&self, path: Path) -> bool {
        match self {
            Self::Provider(name) => path.provider == Some(name),
            Self::Channel(choice) => path.channel.is_some_and(|it| choice.covers(it)),
            Self::Lane(lane) => path.lane == Some(*lane),
            Self::Service(name) => path.service == Some(name),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Provider(name) => write!(f, "provider {name}"),
            Self::Channel(choice) => write!(f, "channel {}", <&str>::from(*choice)),
            Self::Lane(lane) => write!(f, "lane {lane}"),
            Self::Service(name) => write!(f, "service {name}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Pause {
    pub scope: Scope,
    #[schema(value_type = String)]
    pub by: Name,
    pub at: Millis,
}

/// Something that an operator or a service did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Deed {
    pub at: Millis,
    #[schema(value_type = String)]
    pub by: Name,
    pub what: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RebuildRequest {
    /// Absent: all that the log keeps.
    pub since: Option<Millis>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct RebuildReport {
    /// Written to the store.
    pub outcomes: u64,
    /// Left out, because their users have been erased.
    pub erased: u64,
}

/// One line of the answer to a long job. A line comes every second, and the last is not `running`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobLine<T> {
    Running(T),
    Done(T),
    Failed(String),
}
