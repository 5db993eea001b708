//! Campaigns: what a sender asks for, the staged audience, and the commands that move one along.

mod view;

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, Serialize};

pub use self::view::{
    CampaignState, CampaignView, CurvePoint, ExportRow, Forecast, HandOver, Sample, Totals,
};
use crate::{
    BadRow, Channel, ChannelChoice, Content, JsonObject, Millis, Name, Person, Rate, Row, Share,
    Span,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CampaignSpec {
    /// A service's key implies it.
    #[schema(value_type = String)]
    pub service: Name,
    #[schema(value_type = String)]
    pub category: Name,
    /// Its texts are templates, over `vars` and the audience's other columns.
    pub content: Content,
    #[schema(value_type = Option<String>)]
    pub template: Option<Name>,
    /// For everyone, unless their row has its own.
    pub vars: Option<JsonObject>,
    #[schema(value_type = Vec<String>)]
    pub channels: Vec<ChannelChoice>,
    #[schema(value_type = Option<String>)]
    pub app: Option<Name>,
    /// Counted from the fire.
    pub ttl: Option<Span>,
    pub pace: Pace,
    /// Told of arming, of a scheduled start that is near, and of the end.
    pub webhook: Option<String>,
    /// How long before a scheduled start the webhook is told, and workers get ready. Default: 5m.
    pub notice: Option<Span>,
    /// Polled while sending: the campaign slows while it is slow, and waits while it fails.
    pub health_url: Option<String>,
    /// The people whose pushes carry a token for the app to report with. Default: the category's.
    pub track: Option<Share>,
    /// Once fired, it starts at this time in each recipient's zone, and the lifetime counts from there.
    pub local_time: Option<LocalTime>,
}

/// A time on each recipient's own clock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LocalTime {
    #[schema(value_type = String, example = "2030-01-31T09:00")]
    pub at: jiff::civil::DateTime,
    /// For people who have no time zone.
    #[schema(value_type = String)]
    pub default_zone: Name,
}

/// With neither `rate` nor `over`: the category's pace, or else 1000/s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pace {
    pub rate: Option<Rate>,
    /// Spread what is left over this long.
    pub over: Option<Span>,
    /// Rise to the rate over this long, at the start and after each pause.
    pub ramp: Option<Span>,
}

/// A piece of an audience on its way from the client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Upload {
    Rows {
        rows: Vec<Row>,
        bad: Vec<BadRow>,
    },
    /// Without it the audience is only half there, and is dropped.
    End,
}

impl Upload {
    /// Of a body made of frames: the spec, and then uploads. A frame is its length in four bytes,
    /// high byte first, and then an [internal](crate::internal) record.
    pub const MEDIA_TYPE: &str = "application/vnd.bellwire.frames";
    pub const LARGEST_FRAME: usize = 1 << 20;
}

/// One person of a staged audience. A record of the audiences topic is a list of these: a chunk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub person: Person,
    pub vars: Vec<(Name, String)>,
    /// The addresses came from the contact book, and arming may refresh them.
    pub from_contacts: bool,
}

impl Member {
    /// Roughly, in bytes.
    pub fn size(&self) -> usize {
        let vars = self.vars.iter().map(|(name, value)| name.len() + value.len());
        self.person.size() + vars.sum::<usize>()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Audience {
    pub id: u64,
    pub staged_at: Millis,
    /// People are grouped by the providers that will serve them, so that a slow provider holds back
    /// only its own.
    pub cohorts: Vec<Cohort>,
    pub report: StagingReport,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cohort {
    pub providers: Vec<Name>,
    /// For each partition, the offsets among which its chunks lie.
    pub offsets: Vec<Range<u64>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct StagingReport {
    /// Good and bad. They add up to `people`, `repeated` and `bad`.
    pub rows: u64,
    pub people: u64,
    /// Rows whose person, or whose every address, is on another row too.
    pub repeated: u64,
    pub bad: u64,
    /// The first hundred, each with its line and the cause.
    pub bad_rows: Vec<String>,
    /// People whom the campaign would reach if it were fired at staging time.
    pub reachable: u64,
    pub opted_out: u64,
    /// People with no live address on the campaign's channels.
    pub unreachable: u64,
    /// Rows whose addresses were looked up in the contact book.
    pub from_contacts: u64,
    /// The addresses that would be sent to.
    pub by_channel: BTreeMap<Channel, u64>,
    #[schema(value_type = BTreeMap<String, u64>)]
    pub by_provider: BTreeMap<Name, u64>,
    /// Reachable people by time zone. The empty name is for those who have none.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub by_time_zone: BTreeMap<Name, u64>,
    /// People whose message cannot be rendered and will be rejected, by the cause.
    pub unrenderable: BTreeMap<String, u64>,
    /// How many good rows have a value for each.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub variables: BTreeMap<Name, u64>,
}

impl StagingReport {
    pub fn addresses(&self) -> u64 {
        self.by_channel.values().sum()
    }
}

/// Who did something, and when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Act {
    pub by: Name,
    pub at: Millis,
    /// Tells a caller whether the act that won is its own.
    pub nonce: u64,
}

/// Stored commands hold a variant's position, so new ones go last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    /// Takes the name, also from a campaign that never finished staging.
    Create {
        name: Name,
        spec: Box<CampaignSpec>,
    },
    /// Chunks are about to be written, at most this many to a partition. If the audience is never
    /// completed, this is how they are found and deleted.
    Reserve {
        audience: u64,
        chunks: u32,
    },
    Staged(Box<Audience>),
    Arm,
    /// Also calls off a scheduled start.
    Disarm,
    Fire {
        start_at: Option<Millis>,
    },
    Pause,
    Resume,
    Cancel,
    SetPace {
        rate: Option<Rate>,
        ramp: Option<Span>,
    },
    /// The health URL's limit in sends a second: zero stops, and `None` lifts it.
    Brake(Option<f64>),
    Finish,
    Notified(Notice),
    Delete,
    Purged {
        audience: u64,
    },
}

/// What a campaign's webhook is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    Armed,
    StartingSoon,
    Started,
    Ended,
}
