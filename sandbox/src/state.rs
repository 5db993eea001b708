//! What the connections, the control API and the Rust handle share.

use std::{
    sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::{
    CallbackCounters, Counters, Fault, Provider, Script,
    amazon::{Sns, Sqs},
    apns::Apns,
    callbacks::Outbox,
    fcm::Fcm,
    provider::StandIn,
    record::{Log, Tally},
    script::Player,
    smtp::Smtp,
    twilio::Twilio,
    webhook::Webhook,
    webpush::Webpush,
    wns::Wns,
};

pub(crate) struct StandIns {
    pub apns: Apns,
    pub fcm: Fcm,
    pub sns: Sns,
    pub sqs: Sqs,
    pub wns: Wns,
    pub smtp: Smtp,
    pub twilio: Twilio,
    pub webpush: Webpush,
    pub webhook: Webhook,
}

pub(crate) struct State {
    pub stand_ins: StandIns,
    /// Connections watch this, so that idle ones notice a change too.
    pub script: watch::Sender<Script>,
    pub log: Mutex<Log>,
    pub callback_counters: Mutex<CallbackCounters>,
    pub counting_only: bool,
    desks: [Desk; Provider::ALL.len()],
    serial: AtomicU64,
}

/// One provider's share of the state.
#[derive(Default)]
pub(crate) struct Desk {
    pub player: Mutex<Player>,
    pub tally: Mutex<Tally>,
    pub outbox: Outbox,
    pub clock_offset_s: AtomicI64,
    /// How often the provider has gone down. A connection ends when this moves, however short the outage.
    pub outages: AtomicU64,
}

/// Valid bearer tokens, for clients that cannot sign: curl, h2load.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub apns: String,
    pub fcm: String,
    pub wns: String,
}

pub(crate) fn now_us() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as u64)
}

impl Desk {
    /// The provider's clock at a real time, in epoch seconds.
    pub fn clock(&self, real_us: u64) -> i64 {
        ((real_us / 1_000_000) as i64).saturating_add(self.clock_offset_s.load(Relaxed))
    }

    pub fn latency(&self) -> Duration {
        Duration::from_millis(self.player.lock().behaviour.latency_ms.into())
    }

    /// Waits out the scripted latency.
    pub async fn delay(&self) {
        let latency = self.latency();
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
    }

    pub fn fault(&self) -> Option<Fault> {
        self.player.lock().behaviour.fault
    }
}

impl State {
    pub fn new(stand_ins: StandIns, counting_only: bool) -> Self {
        Self {
            stand_ins,
            callback_counters: Mutex::default(),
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
            Provider::Apns => &self.stand_ins.apns,
            Provider::Fcm => &self.stand_ins.fcm,
            Provider::Sns => &self.stand_ins.sns,
            Provider::Sqs => &self.stand_ins.sqs,
            Provider::Wns => &self.stand_ins.wns,
            Provider::Smtp => &self.stand_ins.smtp,
            Provider::Twilio => &self.stand_ins.twilio,
            Provider::Webpush => &self.stand_ins.webpush,
            Provider::Webhook => &self.stand_ins.webhook,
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
        let StandIns { apns, fcm, wns, .. } = &self.stand_ins;
        Ok(Tokens {
            apns: apns.key.sign(now(Provider::Apns))?,
            fcm: fcm.oauth.leases.issue(now(Provider::Fcm), 3599)?,
            wns: wns.leases.issue(now(Provider::Wns), 86_400)?,
        })
    }

    pub fn revoke_oauth_tokens(&self) {
        self.stand_ins.fcm.oauth.leases.revoke_all();
        self.stand_ins.wns.leases.revoke_all();
    }

    pub fn counters(&self) -> Counters {
        let [apns, fcm, sns, sqs, wns, smtp, twilio, webpush, webhook] =
            self.desks.each_ref().map(|desk| desk.tally.lock().snapshot());
        let deleted = self.stand_ins.sqs.deleted.load(Relaxed);
        Counters {
            apns,
            fcm,
            sns,
            sqs,
            wns,
            smtp,
            twilio,
            webpush,
            webhook,
            oauth_tokens: self.stand_ins.fcm.oauth.leases.granted.load(Relaxed),
            wns_tokens: self.stand_ins.wns.leases.granted.load(Relaxed),
            callbacks: CallbackCounters { deleted, ..self.callback_counters.lock().clone() },
        }
    }

    pub fn reset(&self) {
        for desk in &self.desks {
            *desk.tally.lock() = Tally::default();
        }
        let StandIns { fcm, wns, sqs, .. } = &self.stand_ins;
        for count in [&fcm.oauth.leases.granted, &wns.leases.granted, &sqs.deleted] {
            count.store(0, Relaxed);
        }
        *self.callback_counters.lock() = CallbackCounters::default();
        self.log.lock().clear();
    }
}
