//! One recipient of one message, as a provider sees it.

use bellwire_schemas::{Channel, Digest, Message, Millis, Recipient, Reference, Subject, Target};

use crate::links::Links;

#[derive(Clone, Copy)]
pub struct Addressee<'a> {
    pub message: &'a Message,
    pub recipient: &'a Recipient,
    /// The provider's name in the configuration.
    pub provider: &'a str,
    pub channel: Channel,
    pub links: &'a Links,
}

impl Addressee<'_> {
    pub fn address(&self) -> &str {
        &self.recipient.address
    }

    /// What remains of the message's lifetime. Never zero, which providers refuse or misread.
    pub fn seconds_left(&self, now: Millis) -> u64 {
        self.message.expires_at.since(now).as_secs().max(1)
    }

    /// The same on every attempt, so that a receiver can drop a repeat, and new for a replay.
    pub fn delivery_id(&self) -> Digest {
        let Subject { service, id, category, taken_at, generation, .. } = &self.message.subject;
        Digest::of_parts(&[
            service.as_bytes(),
            id.as_bytes(),
            category.as_bytes(),
            &taken_at.0.to_le_bytes(),
            &generation.to_le_bytes(),
            self.recipient.user.as_deref().unwrap_or_default().as_bytes(),
            self.address().as_bytes(),
        ])
    }

    /// Names the attempt that is about to be made, as its receipt will.
    pub fn reference(&self) -> Reference {
        Reference {
            subject: self.message.subject.clone(),
            user: self.recipient.user.clone(),
            seat: self.recipient.seat,
            target: Target {
                channel: self.channel,
                provider: self.provider.into(),
                address_hash: Digest::of_address(self.address()),
            },
            attempt: self.recipient.attempts.saturating_add(1),
            sent_at: Millis::now(),
        }
    }
}

/// Lends an addressee who stands for no real recipient, for checks.
pub(super) fn with_nobody<T>(
    message: &Message,
    address: &str,
    act: impl FnOnce(&Addressee) -> T,
) -> T {
    let recipient = &Recipient { address: address.into(), ..Recipient::default() };
    let links = &Links::new([0; 32], None);
    act(&Addressee { message, recipient, provider: "check", channel: Channel::Sms, links })
}
