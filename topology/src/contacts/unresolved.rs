//! The people of an audience whose addresses are to come from the book. They wait on disk and are
//! looked up in the order of the book's keys, so that a large audience reads it once through.

use std::path::Path;

use anyhow::Result;
use bellwire_connectors::spill::Spill;
use bellwire_schemas::{Digest, Name, campaign::Member, internal};

use crate::plant::Plant;

const LOOK_UP_AT_ONCE: usize = 50_000;
/// One for each first byte of a key.
const BUCKETS: usize = 256;

pub struct Unresolved {
    members: Spill,
    buffer: Vec<u8>,
}

impl Unresolved {
    pub fn new(folder: &Path) -> Result<Self> {
        Ok(Self { members: Spill::new(folder, BUCKETS)?, buffer: Vec::new() })
    }

    pub fn add(&mut self, mut member: Member) -> Result<()> {
        let key = Digest::of_user(member.person.key());
        member.person.endpoints.clear();
        self.members.push(key.0[0].into(), internal::pack(&mut self.buffer, &member))
    }

    /// Visits everyone, with today's contacts. It blocks.
    pub fn resolve(
        &mut self,
        plant: &Plant,
        mut visit: impl FnMut(&Member) -> Result<()>,
    ) -> Result<()> {
        let mut look_up = |members: &mut Vec<Member>| {
            let users: Vec<Name> = members.iter().map(|it| it.person.key().into()).collect();
            let contacts = plant.runtime.block_on(plant.store.contacts(&users))?;
            members.drain(..).zip(contacts).try_for_each(|(mut member, contact)| {
                member.person.absorb(contact.unwrap_or_default());
                visit(&member)
            })
        };
        let mut members = Vec::new();
        for bucket in 0..BUCKETS {
            for member in internal::unpack(&self.members.take(bucket)?) {
                members.push(member?);
                if members.len() == LOOK_UP_AT_ONCE {
                    look_up(&mut members)?;
                }
            }
        }
        look_up(&mut members)
    }
}
