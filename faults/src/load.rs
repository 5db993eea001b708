//! The traffic: single events on every lane and by both ways in, campaigns, opt-outs and cancels.
//! Each call is made until it is acknowledged, so every case counts as submitted.

use std::{
    ops::Range,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use bellwire_harness::{Client, Rig};
use bellwire_schemas::{Lane, Millis, Status};
use fastrand::Rng;
use parking_lot::Mutex;
use rdkafka::{
    ClientConfig,
    producer::{DeliveryFuture, FutureProducer, FutureRecord},
};
use reqwest::Method;
use serde_json::json;

use crate::{
    doors::{Doors, RUNTIME},
    event::{self, LOGIN, ORIGINS, SendRequest, To, number_in},
    evidence::{Case, Order},
};

/// Enough to touch every partition, by every lane, provider and way in.
const PROBE: usize = 96;
const TICK: Duration = Duration::from_millis(100);
const SHORT_LIFE: Duration = Duration::from_secs(3);
/// Long enough for an order to be in force before its notification is due.
const HELD_FOR: Duration = Duration::from_secs(6);
const MOST_IN_A_CALL: usize = 1000;

/// The single events still to come, and the time to spread them over.
#[derive(Default)]
struct Pace {
    left: usize,
    /// When the current fault should be over. If it is not, the load thins out.
    due: Option<Instant>,
    after_that: Duration,
    owed: f64,
}

#[derive(Clone, Copy)]
enum Wish {
    OptOut(usize),
    Cancel(usize),
}

struct Topics {
    producer: FutureProducer,
    prefix: String,
    schema_id: AtomicU32,
}

pub struct Load<'a> {
    cases: &'a Mutex<Vec<Case>>,
    doors: &'a Doors,
    topics: Option<Topics>,
    rng: Mutex<Rng>,
    pace: Mutex<Pace>,
    /// The audiences of the campaign that runs to its end, and of the one that is cancelled.
    audiences: [Range<usize>; 2],
    /// One event in this many is opted out, and so on.
    rarity: usize,
    posts: Mutex<Vec<(SendRequest, bool)>>,
    wishes: Mutex<Vec<Wish>>,
    deliveries: Mutex<Vec<DeliveryFuture>>,
}

impl<'a> Load<'a> {
    pub fn new(cases: &'a Mutex<Vec<Case>>, doors: &'a Doors, seed: u64, count: usize) -> Self {
        let in_campaigns = count / 4;
        cases.lock().resize(in_campaigns, Case::default());
        Self {
            cases,
            doors,
            topics: None,
            rng: Rng::with_seed(seed).into(),
            pace: Pace { left: count - in_campaigns, ..Pace::default() }.into(),
            audiences: [0..count / 5, count / 5..in_campaigns],
            rarity: (count / 2000).max(40),
            posts: Mutex::default(),
            wishes: Mutex::default(),
            deliveries: Mutex::default(),
        }
    }

    /// Has about half of the events go to the send topics, as Avro.
    pub fn use_kafka(&mut self, rig: &Rig, mut config: ClientConfig) {
        // Not idempotent, since such a client spins while a broker is slow. Dedupe drops repeats.
        // With one request at a time, batches grow as the broker slows.
        config.set("max.in.flight", "1").set("message.timeout.ms", "0");
        let producer = config.set("partitioner", "murmur2_random").create().unwrap();
        let prefix = rig.kafka().prefix.clone();
        self.topics = Some(Topics { producer, prefix, schema_id: 0.into() });
        self.change_schema(rig);
    }

    /// To one that no node has seen.
    pub fn change_schema(&self, rig: &Rig) {
        let edition = fastrand::u64(..);
        let schema = event::schema(Some(edition)).to_string();
        let id = rig.kafka().register(&format!("edition-{edition}"), &schema);
        self.topics.iter().for_each(|it| it.schema_id.store(id, Relaxed));
    }

    pub fn fire_campaigns(&self, node: &Client, over: Duration) {
        for (name, audience) in ["sale", "mistake"].into_iter().zip(self.audiences.clone()) {
            let spec = json!({
                "service": "marketing", "category": "promotion", "content": {"title": name},
                "pace": {"over": format!("{}s", over.as_secs())},
            });
            let people = audience.map(|it| serde_json::to_string(&To::person(it)).unwrap());
            let body = Vec::from_iter([spec.to_string()].into_iter().chain(people)).join("\n");
            let path = format!("/v1/campaigns/{name}");
            node.call("PUT", &path).body(body).reply().expect(201);
            self.doors.insist(Method::POST, &format!("{path}/fire"), &json!({}));
        }
    }

    pub fn cancel_a_campaign(&self) {
        self.order(self.audiences[1].clone(), Status::Cancelled, || {
            let path = "/v1/campaigns/mistake/cancel";
            // On a slow machine it may have finished by now, and then it refuses.
            self.doors.answer(Method::POST, path, &json!({})).0.is_success()
        });
    }

    /// A pace does not make up for the time that faults have cost it.
    pub fn hurry_the_other_campaign(&self) {
        // It refuses if it has finished.
        self.doors.answer(Method::POST, "/v1/campaigns/sale/pace", &json!({"rate": "max"}));
    }

    /// Spreads what is left over the current fault and those after it.
    pub fn spread(&self, now: Duration, after_that: Duration) {
        let mut pace = self.pace.lock();
        (pace.due, pace.after_that) = (Some(Instant::now() + now), after_that);
    }

    /// Submits at once what is due in this much time.
    pub fn advance(&self, by: Duration) {
        let mut pace = self.pace.lock();
        let Some(due) = pace.due else { return };
        let time = due.saturating_duration_since(Instant::now()) + pace.after_that;
        pace.owed += pace.left as f64 * by.div_duration_f64(time.max(by));
        let count = (pace.owed as usize).min(pace.left);
        (pace.owed, pace.left) = (pace.owed.fract(), pace.left - count);
        self.submit(count, true);
    }

    /// Events that nothing can stop.
    pub fn probe(&self) -> Range<usize> {
        let mut pace = self.pace.lock();
        pace.left = pace.left.saturating_sub(PROBE);
        self.submit(PROBE, false)
    }

    /// Urgent events over HTTP, acknowledged by the time that it returns.
    pub fn post_logins(&self, count: usize) {
        let mut cases = self.cases.lock();
        let numbers = cases.len()..cases.len() + count;
        cases.resize(numbers.end, Case { service: Some(LOGIN.service), ..Case::default() });
        drop(cases);
        let requests = Vec::from_iter(numbers.map(|it| SendRequest::new(it, LOGIN)));
        self.doors.insist(Method::POST, "/v1/notifications", &requests);
    }

    fn submit(&self, count: usize, varied: bool) -> Range<usize> {
        let (mut cases, mut rng, now) = (self.cases.lock(), self.rng.lock(), Millis::now());
        let numbers = cases.len()..cases.len() + count;
        for number in numbers.clone() {
            let origin = ORIGINS[rng.usize(..ORIGINS.len())];
            let mut request = SendRequest::new(number, origin);
            let mut case = Case { service: Some(origin.service), ..Case::default() };
            let oddity = varied.then(|| rng.usize(..self.rarity));
            if varied && oddity > Some(2) && rng.usize(..10) == 0 {
                // The lifetime counts from `send_at`, however long the call takes to get through.
                request.ttl = Some(format!("{}s", SHORT_LIFE.as_secs()));
                (request.send_at, case.expires_at) =
                    (Some(now.to_string()), Some(now + SHORT_LIFE));
            } else if matches!(oddity, Some(0 | 1)) && rng.bool() {
                request.send_at = Some((now + HELD_FOR).to_string());
            }
            cases.push(case);
            match oddity {
                // Login codes are transactional.
                Some(1) if origin.lane != Lane::Urgent => {
                    self.wishes.lock().push(Wish::OptOut(number))
                }
                Some(2) => {
                    self.wishes.lock().push(Wish::OptOut(rng.usize(self.audiences[0].clone())))
                }
                _ => {}
            }
            let is_to_cancel = oddity == Some(0);
            match &self.topics {
                Some(topics) if !is_to_cancel && rng.bool() => {
                    self.produce(topics, origin.lane, &request)
                }
                _ => self.posts.lock().push((request, is_to_cancel)),
            }
        }
        numbers
    }

    fn produce(&self, topics: &Topics, lane: Lane, request: &SendRequest) {
        let topic = format!("{}.send.{lane}", topics.prefix);
        let value = request.avro(topics.schema_id.load(Relaxed));
        let record = FutureRecord::to(&topic).key(&request.to.user).payload(&value);
        let delivery = topics.producer.send_result(record).map_err(|it| it.0).unwrap();
        self.deliveries.lock().push(delivery);
    }

    fn post(&self) -> bool {
        let (requests, to_cancel): (Vec<_>, Vec<_>) = {
            let mut posts = self.posts.lock();
            let count = posts.len().min(MOST_IN_A_CALL);
            posts.drain(..count).unzip()
        };
        // A cancel covers what was taken in before it, and an unanswered call may land after.
        if !requests.is_empty() && self.doors.insist(Method::POST, "/v1/notifications", &requests) {
            let chosen = requests.iter().zip(to_cancel).filter(|(_, it)| *it);
            let numbers = chosen.filter_map(|(request, _)| number_in(&request.to.user));
            self.wishes.lock().extend(numbers.map(Wish::Cancel));
        }
        !requests.is_empty()
    }

    /// The newest first, since its notification is the likeliest to be waiting.
    fn grant_a_wish(&self) -> bool {
        let Some(wish) = self.wishes.lock().pop() else { return false };
        let (number, status, method, path, body) = match wish {
            Wish::OptOut(number) => {
                let scope = json!({"user": To::person(number).user});
                (number, Status::Suppressed, Method::POST, "/v1/suppressions".into(), scope)
            }
            Wish::Cancel(number) => {
                let service = self.cases.lock()[number].service.unwrap_or_default();
                let path = format!("/v1/notifications/{service}/n{number}");
                (number, Status::Cancelled, Method::DELETE, path, json!({}))
            }
        };
        self.order(number..number + 1, status, || {
            self.doors.insist(method, &path, &body);
            true
        });
        true
    }

    fn order(&self, numbers: Range<usize>, status: Status, ask: impl FnOnce() -> bool) {
        if ask() {
            let order = Order { status, acknowledged_at: Millis::now() };
            for case in &mut self.cases.lock()[numbers] {
                case.order.get_or_insert(order);
            }
        }
    }

    fn confirm(&self) -> bool {
        let deliveries = std::mem::take(&mut *self.deliveries.lock());
        let found = !deliveries.is_empty();
        for delivery in deliveries {
            let delivered = RUNTIME.block_on(self.doors.unless_closed(delivery));
            delivered.unwrap().map_err(|it| it.0).expect("Kafka to take a request");
        }
        found
    }

    /// Keeps the traffic going during `work`, and then until all of it is acknowledged.
    pub fn during(&self, work: impl FnOnce()) {
        let is_over = &Mutex::new(false);
        thread::scope(|scope| {
            for chore in [Self::post, Self::grant_a_wish, Self::confirm] {
                scope.spawn(move || {
                    while !*is_over.lock() && !self.doors.is_closed() {
                        if !chore(self) {
                            thread::sleep(TICK / 5);
                        }
                    }
                });
            }
            scope.spawn(|| {
                while !*is_over.lock() && !self.doors.is_closed() {
                    thread::sleep(TICK);
                    self.advance(TICK);
                }
            });
            let _closer = self.doors.close_on_panic();
            work();
            *is_over.lock() = true;
        });
        let left = std::mem::take(&mut self.pace.lock().left);
        self.submit(left, true);
        while self.post() || self.grant_a_wish() || self.confirm() {}
    }
}
