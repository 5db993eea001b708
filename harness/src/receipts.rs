//! Waiting for receipts, and summing them up.

use std::{collections::BTreeMap, ops::Deref};

use bellwire_schemas::{Receipt, Status};

use crate::{Client, RUNTIME};

/// Receipts as they were read. Only those of one person and lane are in order.
#[derive(Debug, Default)]
pub struct Receipts(pub Vec<Receipt>);

impl Receipts {
    /// Those of the request with this id.
    pub fn of(&self, id: &str) -> Self {
        Self(self.iter().filter(|receipt| receipt.id == id).cloned().collect())
    }

    pub fn count(&self, status: Status) -> usize {
        self.iter().filter(|receipt| receipt.status == status).count()
    }

    /// How many are final: neither `deferred` nor `queued`.
    pub fn settled(&self) -> usize {
        self.iter().filter(|receipt| !receipt.status.is_pending()).count()
    }

    /// Each as `status` or `status reason`.
    pub fn story(&self) -> Vec<String> {
        let words = |receipt: &Receipt| match receipt.reason {
            Some(reason) => format!("{} {reason}", receipt.status),
            None => receipt.status.to_string(),
        };
        self.iter().map(words).collect()
    }

    /// The story counted, in alphabetical order: `2 accepted, 1 suppressed opted_out`.
    pub fn summary(&self) -> String {
        let mut counts = BTreeMap::<_, usize>::new();
        self.story().into_iter().for_each(|words| *counts.entry(words).or_default() += 1);
        let parts: Vec<_> =
            counts.iter().map(|(words, count)| format!("{count} {words}")).collect();
        parts.join(", ")
    }

    /// The summary of the final ones alone.
    pub fn endings(&self) -> String {
        Self(self.iter().filter(|it| !it.status.is_pending()).cloned().collect()).summary()
    }
}

impl Deref for Receipts {
    type Target = [Receipt];

    fn deref(&self) -> &[Receipt] {
        &self.0
    }
}

impl Client {
    /// Every receipt so far.
    #[track_caller]
    pub fn receipts(&self) -> Receipts {
        self.read_receipts(false, |_| false)
    }

    /// Follows the receipts from the first, until there are at least this many final ones.
    #[track_caller]
    pub fn await_settled(&self, count: usize) -> Receipts {
        self.await_receipts(|receipts| receipts.settled() >= count)
    }

    /// Follows the receipts from the first, until they are enough.
    #[track_caller]
    pub fn await_receipts(&self, enough: impl Fn(&Receipts) -> bool) -> Receipts {
        self.read_receipts(true, enough)
    }

    #[track_caller]
    fn read_receipts(&self, follow: bool, enough: impl Fn(&Receipts) -> bool) -> Receipts {
        let path = format!("/v1/receipts?since=2000-01-01T00:00:00Z&follow={follow}");
        let mut response = self.call("GET", &path).open();
        assert_eq!(response.status(), 200);
        let (mut receipts, mut unread) = (Receipts::default(), Vec::new());
        while !enough(&receipts) {
            match RUNTIME.block_on(response.chunk()) {
                Ok(Some(chunk)) => unread.extend(chunk),
                Ok(None) if !follow => break,
                ended => panic!("the receipts stopped at [{}]: {ended:?}", receipts.summary()),
            }
            let whole = unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
            let lines = serde_json::Deserializer::from_slice(&unread[..whole]).into_iter();
            receipts.0.extend(lines.map(|receipt| -> Receipt { receipt.unwrap() }));
            unread.drain(..whole);
        }
        receipts
    }
}
