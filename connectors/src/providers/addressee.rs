//! One recipient of one message, as a provider sees it.

use bellwire_schemas::{Channel, Digest, Message, Recipient, Reference, Target};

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
        }
    }
}
