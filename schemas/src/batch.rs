//! Messages on their way to one provider.

use serde::{Deserialize, Serialize};

use crate::{Content, Digest, Lane, Millis, Name, Reason, Share};

/// One record of a deliver topic, or one entry of waiting work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub messages: Vec<Message>,
}

impl Batch {
    pub const MOST_RECIPIENTS: usize = 500;
    /// A record is closed once it holds this much.
    pub const MOST_BYTES: usize = 512 << 10;

    pub fn recipients(&self) -> usize {
        self.messages.iter().map(|message| message.recipients.len()).sum()
    }
}

/// One content and everyone in the batch who gets it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub subject: Subject,
    pub content: Content,
    pub transactional: bool,
    pub needs_consent: bool,
    pub expires_at: Millis,
    /// When the sender gave the recipients. It is not for anyone erased since.
    pub known_at: Millis,
    /// If no provider has accepted it by then, it gives way to the person's next channel.
    pub yields_at: Option<Millis>,
    /// The people whose pushes carry a token for the app to report with.
    pub track: Share,
    /// Only if the request was sampled.
    pub trace: Option<Trace>,
    pub recipients: Vec<Recipient>,
}

/// The span that a message's provider calls descend from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trace {
    pub trace_id: [u8; 16],
    pub span_id: [u8; 8],
}

impl Message {
    pub fn for_recipients(&self, recipients: Vec<Recipient>) -> Self {
        Self { subject: self.subject.clone(), content: self.content.clone(), recipients, ..*self }
    }

    /// Apart from the recipients.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.subject, self.expires_at, self.yields_at, &self.content)
            == (&other.subject, other.expires_at, other.yields_at, &other.content)
    }

    /// The same on every attempt, so that a device shows a repeat only once.
    pub fn collapse_id(&self) -> String {
        let Subject { service, id, category, .. } = &self.subject;
        self.content.collapse_key.clone().unwrap_or_else(|| {
            Digest::of_parts(&[service.as_bytes(), id.as_bytes(), category.as_bytes()]).to_string()
        })
    }
}

/// What every receipt of a message repeats.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subject {
    pub service: Name,
    /// The request's id, or the campaign's name.
    pub id: Name,
    pub category: Name,
    pub lane: Lane,
    pub taken_at: Millis,
    pub origin: Origin,
    /// The route partition that owns the recipients. Their outcomes go to the same number.
    pub home: u32,
    /// Zero, and one more for each replay.
    pub generation: u16,
}

impl Subject {
    pub fn campaign_id(&self) -> Option<u64> {
        match self.origin.source {
            Source::Audience { campaign } => Some(campaign),
            Source::Send(_) | Source::OwnSend(_) | Source::Digest => None,
        }
    }

    pub fn campaign(&self) -> Option<&str> {
        self.campaign_id().map(|_| self.id.as_str())
    }
}

/// Where the record that a message came from lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    pub source: Source,
    pub partition: u32,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Source {
    Send(Lane),
    /// A chunk of a staged audience. Unlike a name, the number is never used again.
    Audience {
        campaign: u64,
    },
    /// A send topic of the subject's service alone.
    OwnSend(Lane),
    /// Events gathered by route. The offset only tells digests apart.
    Digest,
}

impl Source {
    /// A different one for each source. Campaigns' numbers are random.
    pub fn number(self) -> u64 {
        match self {
            Self::Send(lane) => lane as u64,
            Self::OwnSend(lane) => lane as u64 + Lane::ALL.len() as u64,
            Self::Digest => 2 * Lane::ALL.len() as u64,
            Self::Audience { campaign } => campaign,
        }
    }
}

impl Default for Source {
    fn default() -> Self {
        Self::Send(Lane::default())
    }
}

/// One address of one person.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipient {
    pub user: Option<Name>,
    /// In its canonical spelling.
    pub address: String,
    pub registered_at: Option<Millis>,
    pub time_zone: Option<Name>,
    /// The person's place in the origin record: zero for a request.
    pub seat: u32,
    /// Requests made so far.
    pub attempts: u16,
    /// Of those, the ones that failed while the provider took other messages.
    pub strikes: u8,
    /// What the last `deferred` receipt said, so that the next retry does not say it again.
    pub deferred_for: Option<Reason>,
    /// It came from the channel's other provider, and must wait before it goes back.
    pub diverted: bool,
}
