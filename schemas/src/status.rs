//! What became of a message, and why.

use crate::names::named_enum;

named_enum! {
    /// A notification's status is the first in this order that any of its addresses has.
    Status {
        Opened = "opened",
        Delivered = "delivered",
        Accepted = "accepted",
        Deferred = "deferred",
        /// Seen in look-ups and counts, never as a receipt.
        Queued = "queued",
        Failed = "failed",
        Suppressed = "suppressed",
        Expired = "expired",
        Cancelled = "cancelled",
        Rejected = "rejected",
        Duplicate = "duplicate",
    }
}

impl Status {
    /// Whether the pipeline still has the message in hand.
    pub const fn is_pending(self) -> bool {
        matches!(self, Self::Queued | Self::Deferred)
    }

    /// Whether it lets a message go on to the person's next channel.
    pub const fn gives_way(self) -> bool {
        matches!(self, Self::Failed | Self::Suppressed)
    }
}

named_enum! {
    Reason {
        Unreadable = "unreadable",
        InvalidRequest = "invalid_request",
        UnknownCategory = "unknown_category",
        NotAllowed = "not_allowed",
        NoAddress = "no_address",
        NoProvider = "no_provider",
        OptedOut = "opted_out",
        DeadAddress = "dead_address",
        LifetimeOver = "lifetime_over",
        Scheduled = "scheduled",
        Throttled = "throttled",
        ProviderError = "provider_error",
        ProviderUnreachable = "provider_unreachable",
        ProviderMisconfigured = "provider_misconfigured",
        Timeout = "timeout",
        BadAddress = "bad_address",
        BadPayload = "bad_payload",
        PayloadTooLarge = "payload_too_large",
        OutOfAttempts = "out_of_attempts",
        SmsStop = "sms_stop",
        AddressMoved = "address_moved",
        Erased = "erased",
        CampaignCancelled = "campaign_cancelled",
        Cancelled = "cancelled",
        QuietHours = "quiet_hours",
        FrequencyCap = "frequency_cap",
        DailyCap = "daily_cap",
        DeadWave = "dead_wave",
        NoConsent = "no_consent",
        UnknownTemplate = "unknown_template",
        MissingVariable = "missing_variable",
        TemplateError = "template_error",
        Gathering = "gathering",
        Digested = "digested",
        Undelivered = "undelivered",
        Unmatched = "unmatched",
    }
}

impl Reason {
    /// For people reading `bellwire status`.
    pub const fn in_words(self) -> &'static str {
        match self {
            Self::Unreadable => "the record could not be read",
            Self::InvalidRequest => "a field of the request is not valid",
            Self::UnknownCategory => "the category is not in the configuration",
            Self::NotAllowed => "the service may not send in this category",
            Self::NoAddress => "the person has no address on the category's channels",
            Self::NoProvider => "no provider serves the person's channels",
            Self::OptedOut => "the person opted out",
            Self::DeadAddress => "the provider says that the address no longer exists",
            Self::LifetimeOver => "its lifetime ended before it could be sent",
            Self::Scheduled => "it is waiting for its scheduled time",
            Self::Throttled => "the provider asked for a slower pace",
            Self::ProviderError => "the provider answered with an error of its own",
            Self::ProviderUnreachable => "the provider could not be reached",
            Self::ProviderMisconfigured => "the provider refuses the configured credentials or app",
            Self::AddressMoved => "the device now belongs to another user",
            Self::Erased => "the user was erased",
            Self::CampaignCancelled => "its campaign was cancelled",
            Self::Cancelled => "it was cancelled before it was sent",
            Self::QuietHours => "it falls in the person's quiet hours",
            Self::FrequencyCap => "the person has had as many of these as the cap allows",
            Self::DailyCap => "the service has used up its daily cap on this channel",
            Self::DeadWave => "the provider calls nearly every address dead, which needs checking",
            Self::NoConsent => "the category needs consent, and the person has given none",
            Self::UnknownTemplate => "there is no such template",
            Self::MissingVariable => "the template needs a variable that was not given",
            Self::TemplateError => "the template could not be rendered",
            Self::Gathering => "it is a digest, and is still gathering events",
            Self::Digested => "it went into a digest instead",
            Self::Undelivered => "the provider took it, and then could not deliver it",
            Self::Unmatched => "the callback is about no known message",
            Self::Timeout => "the provider did not answer in time",
            Self::BadAddress => "the provider does not know the address for this app",
            Self::BadPayload => "the provider refuses the content",
            Self::PayloadTooLarge => "the content is too large for the channel",
            Self::OutOfAttempts => "the provider kept failing on this message while it took others",
            Self::SmsStop => "the number answered STOP",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_reason_is_documented() {
        let page = include_str!("../../docs/receipts.md");
        let missing = Reason::ALL.into_iter().filter(|it| !page.contains(&format!("`{it}`")));
        assert_eq!(missing.collect::<Vec<_>>(), []);
    }
}
