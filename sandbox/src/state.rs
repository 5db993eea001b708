//! What the connections, the control API and the Rust handle share.

use std::{
    sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
    time::{SystemTime, UNIX_EPOCH},
};

use bytes::Bytes;
use http::{Response, header::AUTHORIZATION};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::{
    Counters, Fault, Outcome, Provider, Received, Script,
    apns::{self, Apns},
    fcm::Fcm,
    provider::{Findings, Request, StandIn},
    record::{Log, Tally},
    script::Player,
};

pub(crate) struct State {
    pub apns: Apns,
    pub fcm: Fcm,
    /// Connections watch this, so that idle ones notice a change too.
    pub script: watch::Sender<Script>,
    pub log: Mutex<Log>,
    counting_only: bool,
    desks: [Desk; Provider::ALL.len()],
    serial: AtomicU64,
}

/// One provider's share of the state.
#[derive(Default)]
pub(crate) struct Desk {
    pub player: Mutex<Player>,
    pub tally: Mutex<Tally>,
    pub clock_offset_s: AtomicI64,
    /// How often the provider has gone down. A connection ends when this moves, however short the outage.
    pub outages: AtomicU64,
}

/// Valid bearer tokens, for clients that cannot sign: curl, h2load.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub apns: String,
    pub fcm: String,
}

/// A request that a provider has checked.
pub(crate) struct Checked {
    pub provider: Provider,
    pub request: Request,
    pub findings: Findings,
    pub connection: u64,
}

pub(crate) fn now_us() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as u64)
}

impl Desk {
    /// The provider's clock at a real time, in epoch seconds.
    pub fn clock(&self, real_us: u64) -> i64 {
        ((real_us / 1_000_000) as i64).saturating_add(self.clock_offset_s.load(Relaxed))
    }
}

impl State {
    pub fn new(apns: Apns, fcm: Fcm, counting_only: bool) -> Self {
        Self {
            apns,
            fcm,
            script: watch::Sender::default(),
            log: Mutex::default(),
            counting_only,
            desks: Default::default(),
            // Starting from the time keeps message ids distinct across restarts.
            serial: AtomicU64::new(now_us()),
        }
    }

    pub fn stand_in(&self, provider: Provider) -> &dyn StandIn {
        match provider {
            Provider::Apns => &self.apns,
            Provider::Fcm => &self.fcm,
        }
    }

    pub fn desk(&self, provider: Provider) -> &Desk {
        &self.desks[provider as usize]
    }

    pub fn next_serial(&self) -> u64 {
        self.serial.fetch_add(1, Relaxed)
    }

    pub fn set_script(&self, script: Script) -> anyhow::Result<()> {
        script.validate()?;
        self.script.send_modify(|current| {
            for provider in Provider::ALL {
                let (desk, behaviour) = (self.desk(provider), script.behaviour(provider));
                *desk.player.lock() = Player::new(behaviour.clone());
                desk.outages.fetch_add(u64::from(behaviour.fault == Some(Fault::Down)), Relaxed);
            }
            *current = script;
        });
        Ok(())
    }

    pub fn set_clock_offset(&self, provider: Provider, seconds: i64) {
        self.desk(provider).clock_offset_s.store(seconds, Relaxed);
    }

    pub fn tokens(&self) -> anyhow::Result<Tokens> {
        let now = |provider| self.desk(provider).clock(now_us());
        Ok(Tokens {
            apns: self.apns.key.sign(now(Provider::Apns))?,
            fcm: self.fcm.oauth.issue(now(Provider::Fcm), None)?.access_token,
        })
    }

    pub fn record(&self, checked: Checked, outcome: Outcome, reply: Option<&Response<Bytes>>) {
        let Checked { provider, request, findings, connection } = checked;
        let desk = self.desk(provider);
        let status = reply.map(|reply| reply.status().as_u16());
        // Held to the end, so that whoever sees a count can also list what it counts.
        let mut tally = desk.tally.lock();
        tally.count(&findings.address, &request.body, request.arrived_at_us, status == Some(200));
        if self.counting_only {
            return;
        }
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let headers = request.head.headers.iter().filter(|(name, _)| *name != AUTHORIZATION);
        self.log.lock().push(Received {
            sequence: 0,
            provider,
            address: findings.address,
            headers: headers
                .map(|(name, value)| (name.to_string(), text(value.as_bytes())))
                .collect(),
            body: text(&request.body),
            outcome,
            status,
            reply: reply.map(|reply| text(reply.body())),
            reply_id: reply
                .and_then(|reply| reply.headers().get(&apns::ID))
                .map(|id| text(id.as_bytes())),
            connection,
            token_issued_at: findings.token_issued_at,
            clock: desk.clock(request.arrived_at_us),
            arrived_at_us: request.arrived_at_us,
        });
    }

    pub fn counters(&self) -> Counters {
        let of = |provider| self.desk(provider).tally.lock().snapshot();
        Counters {
            apns: of(Provider::Apns),
            fcm: of(Provider::Fcm),
            oauth_tokens: self.fcm.oauth.granted.load(Relaxed),
        }
    }

    pub fn reset(&self) {
        for desk in &self.desks {
            *desk.tally.lock() = Tally::default();
        }
        self.fcm.oauth.granted.store(0, Relaxed);
        self.log.lock().clear();
    }
}
