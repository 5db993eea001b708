//! Packs messages into batches of bounded size.

use bellwire_schemas::{Batch, Message, Rate};

/// A tenth of a second's worth, so that whatever waits behind a batch does not wait long.
pub fn batch_size(rate: Rate) -> usize {
    ((rate.each_second() / 10.0) as usize).clamp(1, Batch::MOST_RECIPIENTS)
}

/// Splits a list into runs, each closed by the item that brings its weight to `limit`.
pub fn runs<T>(
    items: &[T],
    limit: usize,
    weigh: impl Fn(&T) -> usize,
) -> impl Iterator<Item = &[T]> {
    let mut weight = 0;
    items.split_inclusive(move |item| {
        weight += weigh(item);
        let full = weight >= limit;
        weight = if full { 0 } else { weight };
        full
    })
}

#[derive(Debug)]
pub struct Batcher {
    most_recipients: usize,
    batches: Vec<Batch>,
    /// Of the last batch.
    recipients: usize,
    bytes: usize,
}

impl Batcher {
    pub fn new(most_recipients: usize) -> Self {
        Self { most_recipients, batches: Vec::new(), recipients: 0, bytes: 0 }
    }

    pub fn push(&mut self, mut message: Message) {
        while !message.recipients.is_empty() {
            if self.batches.is_empty()
                || self.recipients == self.most_recipients
                || self.bytes >= Batch::MOST_BYTES
            {
                self.batches.push(Batch::default());
                (self.recipients, self.bytes) = (0, 0);
            }
            let room = self.most_recipients - self.recipients;
            let part = if message.recipients.len() > room {
                let rest = message.recipients.split_off(room);
                let rest = message.for_recipients(rest);
                std::mem::replace(&mut message, rest)
            } else {
                std::mem::take(&mut message)
            };
            self.recipients += part.recipients.len();
            self.bytes += part.content.size()
                + part.recipients.iter().map(|it| it.address.len()).sum::<usize>();
            if let Some(batch) = self.batches.last_mut() {
                batch.messages.push(part);
            }
        }
    }

    pub fn finish(self) -> Vec<Batch> {
        self.batches
    }
}

#[cfg(test)]
mod tests {
    use bellwire_schemas::Recipient;

    use super::*;

    fn message(recipients: u32) -> Message {
        let numbered = |seat| Recipient { seat, ..Recipient::default() };
        Message::default().for_recipients((0..recipients).map(numbered).collect())
    }

    #[test]
    fn nobody_is_lost_at_a_batch_boundary() {
        let cases: [(u32, &[usize]); 4] =
            [(499, &[499]), (500, &[500]), (501, &[500, 1]), (1000, &[500, 500])];
        for (count, sizes) in cases {
            let mut batcher = Batcher::new(500);
            batcher.push(message(count));
            let batches = batcher.finish();
            assert_eq!(batches.iter().map(Batch::recipients).collect::<Vec<_>>(), sizes);
            let everyone = batches.iter().flat_map(|it| &it.messages).flat_map(|it| &it.recipients);
            assert!(everyone.map(|it| it.seat).eq(0..count));
        }
    }

    #[test]
    fn large_contents_make_small_batches() {
        let mut batcher = Batcher::new(500);
        for _ in 0..4 {
            let mut large = message(1);
            large.content.body = Some("x".repeat(300 << 10));
            batcher.push(large);
        }
        assert_eq!(batcher.finish().len(), 2);
    }
}
