//! One request, from the wire to its reply or to the reason why there is none.

use std::{pin::pin, sync::atomic::Ordering::Relaxed};

use bellwire_schemas::{Reason, Verdict};
use bytes::Bytes;
use h2::RecvStream;
use http::Request;
use tokio::time::{Instant, sleep_until};

use super::connection::{Connection, Link, Slot};
use crate::providers::{http::LONGEST_BODY, retry};

/// After this many rounds of refusals with no answer between them, a refusal is a failure.
const MOST_REFUSALS: u32 = 3;

pub type Reply = crate::providers::http::Reply<Slot>;

impl Reply {
    /// Later requests go on another connection.
    pub fn reconnect(&self) {
        self.extra.0.retire();
    }
}

pub fn start(
    connection: &mut Connection,
    request: Request<()>,
    body: Bytes,
) -> impl Future<Output = Result<Reply, Verdict>> + use<> {
    let slot = Slot::take(&connection.link);
    let deadline = Instant::now() + slot.0.timeout;
    let answers = slot.0.answers();
    let refusals = slot.0.pool.refusals.load(Relaxed);
    let response = connection.sender.send_request(request, false).map(|(response, mut stream)| {
        // This fails only on a stream that has been reset, which the response then reports.
        let _ = stream.send_data(body, true);
        response
    });
    let response = response.map_err(Box::new);

    async move {
        let link = &*slot.0;
        let response = response.map_err(|error| {
            link.retire();
            turned_away(link, refusals, &error)
        })?;
        let mut expiry = pin!(sleep_until(deadline));
        let (head, mut stream) = tokio::select! {
            biased;
            response = response => {
                response.map_err(|error| unanswered(link, refusals, &error))?.into_parts()
            }
            () = &mut expiry => {
                if link.answers() == answers {
                    link.retire();
                }
                return Err(retry(Reason::Timeout, "no reply"));
            }
        };
        link.count_answer(head.status);
        let body = tokio::select! {
            biased;
            body = read_body(&mut stream) => body.ok(),
            () = expiry => None,
        };
        // A success stands without its body; an error cannot be classified without one.
        if body.is_none() && !head.status.is_success() {
            return Err(retry(Reason::ProviderError, "the reply was cut short"));
        }
        Ok(Reply {
            status: head.status,
            headers: head.headers,
            body: body.unwrap_or_default(),
            extra: slot,
        })
    }
}

async fn read_body(stream: &mut RecvStream) -> Result<Bytes, h2::Error> {
    let mut body = Bytes::new();
    while body.len() < LONGEST_BODY && !stream.is_end_stream() {
        let Some(chunk) = stream.data().await.transpose()? else { break };
        if body.is_empty() {
            body = chunk;
        } else if !chunk.is_empty() {
            body = [body, chunk].concat().into();
        }
    }
    Ok(body)
}

fn unanswered(link: &Link, refusals: u32, error: &h2::Error) -> Verdict {
    // h2 gives the server's GOAWAY only to the streams above the last one that it names.
    let refused = error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM);
    if refused && error.is_remote() {
        return turned_away(link, refusals, error);
    }
    let reason = if error.is_reset() { Reason::ProviderError } else { Reason::ProviderUnreachable };
    retry(reason, &error.to_string())
}

/// The server did not act on the request. `refusals` is the pool's count when it was sent, so that
/// requests that are turned away together count as one round.
fn turned_away(link: &Link, refusals: u32, error: &h2::Error) -> Verdict {
    if refusals >= MOST_REFUSALS {
        link.retire();
        return retry(Reason::ProviderUnreachable, &error.to_string());
    }
    link.pool.refusals.fetch_max(refusals + 1, Relaxed);
    Verdict::Resend
}
