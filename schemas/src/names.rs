//! Lanes and channels.

use serde::{Deserialize, Serialize};

/// Declares an enum whose variants have fixed public names. Stored records hold a variant's
/// position, so new ones go last.
macro_rules! named_enum {
    // As a `literal`, the text would be hidden from utoipa, which would list the variants' names.
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:tt,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            pub const ALL: [Self; [$($text),+].len()] = [$(Self::$variant),+];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                Self::ALL
                    .into_iter()
                    .find(|known| known.as_str() == text)
                    .ok_or_else(|| format!("`{text}` is not one of {}", [$($text),+].join(", ")))
            }
        }
    };
}
pub(crate) use named_enum;

named_enum! {
    /// A priority, most pressing first.
    #[derive(Default)]
    Lane {
        Urgent = "urgent",
        #[default]
        Normal = "normal",
        Bulk = "bulk",
    }
}

named_enum! {
    /// A kind of address.
    Channel {
        Apns = "apns",
        Fcm = "fcm",
        Wns = "wns",
        Webpush = "webpush",
        Sns = "sns",
        Sms = "sms",
        Email = "email",
    }
}

impl Channel {
    pub const fn is_push(self) -> bool {
        !matches!(self, Self::Sms | Self::Email)
    }
}

/// A channel as a category or a request names it: one, or `push` for all of a person's devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "crate::Name", into = "&'static str")]
pub enum ChannelChoice {
    Push,
    Only(Channel),
}

impl ChannelChoice {
    pub fn covers(self, channel: Channel) -> bool {
        match self {
            Self::Push => channel.is_push(),
            Self::Only(only) => only == channel,
        }
    }

    pub fn channels(self) -> impl Iterator<Item = Channel> {
        Channel::ALL.into_iter().filter(move |channel| self.covers(*channel))
    }
}

impl std::str::FromStr for ChannelChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "push" => Ok(Self::Push),
            _ => text.parse().map(Self::Only).map_err(|error| format!("{error}, push")),
        }
    }
}

impl TryFrom<crate::Name> for ChannelChoice {
    type Error = String;

    fn try_from(text: crate::Name) -> Result<Self, String> {
        text.parse()
    }
}

impl From<ChannelChoice> for &'static str {
    fn from(choice: ChannelChoice) -> Self {
        match choice {
            ChannelChoice::Push => "push",
            ChannelChoice::Only(channel) => channel.as_str(),
        }
    }
}
