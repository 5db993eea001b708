//! `send --wait`.

use std::{
    collections::{HashMap, hash_map::Entry},
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use bellwire_schemas::{Millis, Name, SendRequest};
use serde_json::json;

use super::input::Item;
use crate::{
    client::Client,
    output::Output,
    watch::{End, Sent, was_sent, watch},
    words,
};

const SOME_NOT_SENT: u8 = 3;
const TIMED_OUT: u8 = 4;

/// Each id once, in the file's order.
pub struct Awaited {
    own_service: Name,
    sent: Vec<Sent>,
    positions: HashMap<(Name, Name), usize>,
}

impl Awaited {
    pub async fn new(client: &Client) -> Result<Self> {
        let own_service = client.service().await?.unwrap_or_default().into();
        Ok(Self { own_service, sent: Vec::new(), positions: HashMap::new() })
    }

    pub fn add(&mut self, item: &Item, since: Millis) -> Result<()> {
        let SendRequest { service, id, to, .. } = serde_json::from_str(item.json.get())?;
        let service = if service.is_empty() { self.own_service.clone() } else { service };
        let position = match self.positions.entry((service.clone(), id.clone())) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                self.sent.push(Sent { service, id, users: Vec::new(), receipts: 1, since });
                *entry.insert(self.sent.len() - 1)
            }
        };
        let user = to.user.as_deref().map(str::trim).filter(|user| !user.is_empty());
        self.sent[position].users.extend(user.map(Name::from));
        Ok(())
    }

    pub async fn report(
        self,
        client: &Client,
        patience: Duration,
        output: &Output,
    ) -> Result<ExitCode> {
        let mut code = 0;
        watch(client, self.sent, patience, |sent, end| match end {
            End::Settled(found) => {
                code = code.max(if was_sent(found.status) { 0 } else { SOME_NOT_SENT });
                let note = match sent.was_repeat(&found) {
                    true => " (that was an earlier request; this repeat of its id was dropped)",
                    false => "",
                };
                output.show(&found, [words::notification(&found) + note])
            }
            End::TimedOut(Some(found)) => {
                code = TIMED_OUT;
                output.show(&found, [words::notification(&found) + " (gave up waiting)"])
            }
            End::TimedOut(None) => {
                code = TIMED_OUT;
                let Sent { service, id, .. } = sent;
                let line = format!("{service}/{id}  queued: no word of it yet (gave up waiting)");
                output.show(&json!({ "service": service, "id": id, "status": "queued" }), [line])
            }
        })
        .await?;
        Ok(code.into())
    }
}
