//! Gathers what the sandbox, the receipts, the store and the audit each say.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    ops::Range,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use bellwire_harness::{Node, PATIENCE};
use bellwire_sandbox::{Filter, Received, Sandbox};
use bellwire_schemas::{
    Millis, Status,
    operations::{AuditReport, Gap},
};
use futures_util::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use reqwest::Method;
use serde::Deserialize;
use tokio::time::timeout;

use crate::{
    doors::{ANSWER_WITHIN, Doors, RUNTIME},
    event::number_in,
    evidence::{Arrival, Case, Ending, Stored},
};

/// Of the notifications with nothing odd about them.
const MOST_LOOK_UPS: usize = 50_000;
/// Time for a receipt too many to show.
const AFTERMATH: Duration = Duration::from_secs(1);

pub struct Witness<'a> {
    sandbox: &'a Sandbox,
    doors: &'a Doors,
    cases: &'a Mutex<Vec<Case>>,
    /// The sequence number of the last request copied, and how many were for nobody known.
    copied: Mutex<(u64, u64)>,
}

fn collapse_id(request: &Received) -> Option<u64> {
    let tag = || Some(request.body.split_once(r#""tag":""#)?.1.split_once('"')?.0);
    let id = request.headers.get("apns-collapse-id").map(String::as_str).or_else(tag)?;
    Some(BuildHasherDefault::<DefaultHasher>::default().hash_one(id))
}

impl<'a> Witness<'a> {
    pub fn new(sandbox: &'a Sandbox, doors: &'a Doors, cases: &'a Mutex<Vec<Case>>) -> Self {
        Self { sandbox, doors, cases, copied: Mutex::default() }
    }

    /// The sandbox keeps only its latest requests, so this is called all the time. It gives the
    /// number of requests so far for addresses that nobody submitted.
    pub fn copy_arrivals(&self) -> u64 {
        let (last, strangers) = &mut *self.copied.lock();
        let page = self.sandbox.page(&Filter { after: *last, ..Filter::default() });
        let mut cases = self.cases.lock();
        for request in page.requests {
            *last += 1;
            assert_eq!(request.sequence, *last, "the sandbox has forgotten some requests");
            let Some(case) = number_in(&request.address).and_then(|it| cases.get_mut(it)) else {
                *strangers += 1;
                continue;
            };
            case.arrivals.push(Arrival {
                at: Millis((request.arrived_at_us / 1000) as i64),
                accepted: request.accepted(),
                connection: request.connection,
                collapse_id: collapse_id(&request),
            });
            case.arrivals.sort_by_key(|it| it.at);
        }
        *strangers
    }

    /// When the last of them was accepted, unless that takes too long.
    pub fn await_accepted(&self, numbers: Range<usize>) -> Option<Millis> {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(50));
            self.copy_arrivals();
            let cases = self.cases.lock();
            let mut times = cases[numbers.clone()].iter().map(Case::accepted_at);
            if let Some(last) = times.try_fold(Millis(0), |last, at| Some(last.max(at?))) {
                return Some(last);
            }
        }
        None
    }

    /// Reads the receipts from the first, until at most `spared` cases lack a final one.
    pub fn read_endings(&self, spared: usize) -> Result<()> {
        #[derive(Deserialize)]
        struct Line<'a> {
            user: &'a str,
            status: Status,
            at: Millis,
        }
        self.cases.lock().iter_mut().for_each(|case| case.endings.clear());
        let mut open = self.cases.lock().len();
        RUNTIME.block_on(async {
            let request = self.doors.request(Method::GET, "/v1/receipts?follow=true")?;
            let (mut reply, mut unread) =
                (request.send().await?.error_for_status()?, Vec::<u8>::new());
            let patience = |open: usize| if open > spared { PATIENCE } else { AFTERMATH };
            while let Ok(chunk) = timeout(patience(open), reply.chunk()).await {
                unread.extend_from_slice(&chunk?.context("the receipts broke off")?);
                let whole = unread.iter().rposition(|it| *it == b'\n').map_or(0, |end| end + 1);
                let mut cases = self.cases.lock();
                for line in serde_json::Deserializer::from_slice(&unread[..whole]).into_iter() {
                    let Line { user, status, at } = line?;
                    if !status.is_pending() && status != Status::Duplicate {
                        let case = number_in(user).and_then(|it| cases.get_mut(it));
                        let case = case.with_context(|| format!("a receipt for {user}"))?;
                        open -= usize::from(case.endings.is_empty());
                        case.endings.push(Ending { status, at });
                    }
                }
                unread.drain(..whole);
            }
            Ok(())
        })
    }

    /// The store runs behind the log, so it is asked again for as long as it gets any closer.
    pub fn look_up(&self) {
        let cases = self.cases.lock().clone();
        let step = cases.len().div_ceil(MOST_LOOK_UPS);
        let is_wanted = |number: &usize| {
            let Case { arrivals, endings, stored, .. } = &cases[*number];
            let is_odd =
                arrivals.len() != 1 || endings.iter().any(|it| it.status != Status::Accepted);
            // Neighbours go to different providers.
            let is_sampled = (number / 2).is_multiple_of(step);
            *stored == Stored::NotAsked && !endings.is_empty() && (is_odd || is_sampled)
        };
        let mut wanted = Vec::from_iter((0..cases.len()).filter(is_wanted));
        let mut moved_at = Instant::now();
        while !wanted.is_empty() && moved_at.elapsed() < PATIENCE {
            let calls = stream::iter(std::mem::take(&mut wanted)).map(|number| {
                self.stored(number, cases[number].service).map(move |it| (number, it))
            });
            for (number, status) in RUNTIME.block_on(calls.buffered(24).collect::<Vec<_>>()) {
                self.cases.lock()[number].stored = status.map_or(Stored::Missing, Stored::As);
                match cases[number].endings.iter().any(|it| Some(it.status) == status) {
                    true => moved_at = Instant::now(),
                    false => wanted.push(number),
                }
            }
            thread::sleep(Duration::from_millis(200));
        }
    }

    async fn stored(&self, number: usize, service: Option<&str>) -> Option<Status> {
        #[derive(Deserialize)]
        struct Found {
            status: Option<Status>,
            #[serde(default)]
            notifications: Vec<Found>,
        }
        let path = match service {
            Some(service) => format!("/v1/notifications/{service}/n{number}"),
            None => format!("/v1/users/u{number}/notifications"),
        };
        let request = self.doors.request(Method::GET, &path).ok()?.timeout(ANSWER_WITHIN);
        let found: Found = request.send().await.ok()?.json().await.ok()?;
        found.notifications.first().unwrap_or(&found).status
    }
}

/// The audit waits only a little for the receipts topic, so one that finds it behind is repeated.
pub fn audit(node: &Node) -> Result<AuditReport> {
    let began = Instant::now();
    loop {
        let ran = node.cli(&["audit", "--json"]);
        let report: AuditReport = serde_json::from_str(&ran.stdout)
            .with_context(|| format!("the audit gave no report: {}{}", ran.stdout, ran.stderr))?;
        if !report.missing.contains_key(&Gap::NoReceipt) || began.elapsed() > PATIENCE {
            return Ok(report);
        }
    }
}
