//! The steps that a request takes whatever carried it: it is checked, put to the script, answered and recorded.

use bytes::Bytes;
use http::{Response, header::AUTHORIZATION, request::Parts};

use crate::{
    Action, Answer, Outcome, Provider, Received, apns,
    provider::{Findings, Request, Session},
    script::Cue,
    state::State,
    wns,
};

/// A request that a provider has checked.
pub(crate) struct Checked {
    pub provider: Provider,
    pub request: Request,
    pub findings: Findings,
    pub connection: u64,
}

impl State {
    pub fn request(&self, head: Parts, body: Bytes, arrived_at_us: u64) -> Request {
        Request { head, body, arrived_at_us, serial: self.next_serial() }
    }

    /// Also gives the provider's answer, if the request is not valid.
    pub fn check(
        &self,
        provider: Provider,
        request: Request,
        session: &mut Session,
    ) -> (Checked, Option<Box<Answer>>) {
        let mut findings = Findings::default();
        let now = self.desk(provider).clock(request.arrived_at_us);
        let refusal = self.stand_in(provider).check(&request, session, now, &mut findings).err();
        (Checked { provider, request, findings, connection: session.id }, refusal)
    }

    /// What to do with a valid request, other than accept it.
    pub fn decide(&self, provider: Provider, address: &str, now_us: u64) -> Option<Box<Action>> {
        let cue = self.desk(provider).player.lock().cue(address, now_us);
        let stand_in = self.stand_in(provider);
        let answer = match cue {
            Cue::Act(action) => return Some(action),
            Cue::Proceed => self.if_dead(provider, address)?,
            Cue::Deny(credentials) => stand_in.bad_credentials(credentials),
            Cue::Throttle { retry_after_s } => {
                Answer { retry_after_s, ..stand_in.over_rate_limit() }
            }
        };
        Some(Box::new(answer.into()))
    }

    /// The answer for a dead address, unless a callback is to bring the news.
    pub fn if_dead(&self, provider: Provider, address: &str) -> Option<Answer> {
        (provider.is_dead(address) && !self.will_report(provider, address))
            .then(|| self.stand_in(provider).dead_address(address))
    }

    /// Accepts the request, unless there is an `answer` to give.
    pub fn reply(&self, checked: &Checked, answer: Option<&Answer>) -> Response<Bytes> {
        let stand_in = self.stand_in(checked.provider);
        let Some(answer) = answer else {
            return stand_in.accept(&checked.request, &checked.findings);
        };
        let mut reply = stand_in.refuse(&checked.request, answer);
        answer.apply(&mut reply);
        reply
    }

    pub fn record(&self, checked: Checked, outcome: Outcome, reply: Option<&Response<Bytes>>) {
        let Checked { provider, request, mut findings, connection } = checked;
        let desk = self.desk(provider);
        let accepted = reply.is_some_and(|reply| {
            reply.status().is_success() && !(provider == Provider::Wns && wns::is_dropped(reply))
        });
        if accepted && Provider::WITH_CALLBACKS.contains(&provider) {
            self.schedule_report(provider, &mut findings, request.serial);
        }
        // Held to the end, so that whoever sees a count can also list what it counts.
        let mut tally = desk.tally.lock();
        let content = findings.content.as_ref().map_or(&*request.body, String::as_bytes);
        tally.count(&findings.address, content, request.arrived_at_us, accepted);
        if self.counting_only {
            return;
        }
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let headers = request.head.headers.iter().filter(|(name, _)| *name != AUTHORIZATION);
        let apns_id = reply.and_then(|reply| reply.headers().get(&apns::ID));
        let message_id = self.stand_in(provider).message_id(request.serial).filter(|_| accepted);
        self.log.lock().push(Received {
            sequence: 0,
            provider,
            address: findings.address,
            headers: headers
                .map(|(name, value)| (name.to_string(), text(value.as_bytes())))
                .collect(),
            body: text(&request.body),
            content: findings.content,
            accepted,
            outcome,
            status: reply.map(|reply| reply.status().as_u16()),
            reply: reply.map(|reply| text(reply.body())),
            reply_id: apns_id.map(|id| text(id.as_bytes())).or(message_id),
            connection,
            token_issued_at: findings.token_issued_at,
            clock: desk.clock(request.arrived_at_us),
            arrived_at_us: request.arrived_at_us,
        });
    }
}
