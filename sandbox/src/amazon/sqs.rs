//! SQS's JSON protocol, for the three calls that a consumer needs.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use anyhow::Context;
use bytes::Bytes;
use http::Response;
use openssl::hash::{MessageDigest, hash};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{sync::Notify, time::timeout};

use super::{
    queue::{Message, Queue},
    sigv4,
};
use crate::{
    Answer, Credentials, SnsAccount,
    accounts::{AWS_ACCOUNT_ID, AWS_REGION, MAIL_EVENTS, PUSH_EVENTS},
    provider::{
        Findings, Request, Session, StandIn, Verdict, ensure, set_header, typed_reply, uuid,
    },
    state::now_us,
};

const MEDIA_TYPE: &str = "application/x-amz-json-1.0";
const QUEUES: [&str; 2] = [PUSH_EVENTS, MAIL_EVENTS];
const MAX_BATCH: usize = 10;
const MAX_WAIT_S: u64 = 20;
const DEFAULT_VISIBILITY_S: u64 = 30;
const MAX_VISIBILITY_S: u64 = 12 * 3600;

pub(crate) struct Sqs {
    account: SnsAccount,
    queues: [Mutex<Queue>; QUEUES.len()],
    changed: Notify,
    pub deleted: AtomicU64,
}

struct Call {
    operation: Operation,
    queue: usize,
    input: Input,
}

#[derive(PartialEq)]
enum Operation {
    Receive,
    DeleteBatch,
    GetAttributes,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Input {
    queue_url: String,
    max_number_of_messages: Option<usize>,
    wait_time_seconds: u64,
    visibility_timeout: Option<u64>,
    entries: Vec<Entry>,
    attribute_names: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    id: String,
    receipt_handle: String,
}

fn queue_at(url: &str) -> Option<usize> {
    let (owner, name) = url.rsplit_once('/')?;
    QUEUES.iter().position(|known| *known == name && owner.ends_with(AWS_ACCOUNT_ID))
}

fn operation_name(request: &Request) -> &str {
    request
        .header("x-amz-target")
        .and_then(|target| target.strip_prefix("AmazonSQS."))
        .unwrap_or_default()
}

impl Call {
    fn read(request: &Request) -> Verdict<Self> {
        let refusal = |code| move || Answer::new(400, code);
        let operation = match operation_name(request) {
            "ReceiveMessage" => Operation::Receive,
            "DeleteMessageBatch" => Operation::DeleteBatch,
            "GetQueueAttributes" => Operation::GetAttributes,
            _ => return Err(refusal("InvalidAction")().into()),
        };
        let input = serde_json::from_slice::<Input>(&request.body)
            .ok()
            .filter(|_| request.has_media_type(MEDIA_TYPE));
        let input = input.ok_or_else(refusal("InvalidParameterValue"))?;
        let queue = queue_at(&input.queue_url).ok_or_else(refusal("QueueDoesNotExist"))?;
        let in_range =
            input.max_number_of_messages.is_none_or(|count| (1..=MAX_BATCH).contains(&count))
                && input.wait_time_seconds <= MAX_WAIT_S
                && input.visibility_timeout.is_none_or(|seconds| seconds <= MAX_VISIBILITY_S);
        ensure(in_range, refusal("InvalidParameterValue"))?;

        if operation == Operation::DeleteBatch {
            let ids: BTreeSet<_> = input.entries.iter().map(|entry| &entry.id).collect();
            let is_id = |id: &&String| {
                (1..=80).contains(&id.len())
                    && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
            };
            ensure(!ids.is_empty(), refusal("EmptyBatchRequest"))?;
            ensure(input.entries.len() <= MAX_BATCH, refusal("TooManyEntriesInBatchRequest"))?;
            ensure(ids.len() == input.entries.len(), refusal("BatchEntryIdsNotDistinct"))?;
            ensure(ids.iter().all(is_id), refusal("InvalidBatchEntryId"))?;
        }
        Ok(Self { operation, queue, input })
    }
}

impl Sqs {
    pub fn new(account: SnsAccount) -> Self {
        Self {
            account,
            queues: Default::default(),
            changed: Notify::new(),
            deleted: AtomicU64::default(),
        }
    }

    pub fn push(&self, queue_url: &str, body: String, serial: u64) -> anyhow::Result<()> {
        let queue = queue_at(queue_url).context("the sandbox has no such queue")?;
        self.queues[queue].lock().push(Message { serial, body })?;
        self.changed.notify_waiters();
        Ok(())
    }

    pub fn redeliver(&self) {
        for queue in &self.queues {
            queue.lock().refresh(u64::MAX);
        }
        self.changed.notify_waiters();
    }

    /// Returns when a `ReceiveMessage` has something to receive or has waited its time, and at once for other calls.
    pub async fn long_poll(&self, request: &Request) {
        let Ok(Call { operation: Operation::Receive, queue, input }) = Call::read(request) else {
            return;
        };
        let until_us = request.arrived_at_us + input.wait_time_seconds * 1_000_000;
        loop {
            let (changed, now_us) = (self.changed.notified(), now_us());
            let wake_us = {
                let mut queue = self.queues[queue].lock();
                if queue.refresh(now_us).0 > 0 || now_us >= until_us {
                    return;
                }
                queue.next_return_us().unwrap_or(until_us).min(until_us)
            };
            let _ = timeout(Duration::from_micros(wake_us - now_us), changed).await;
        }
    }

    fn perform(&self, call: &Call) -> Value {
        let queue = &mut *self.queues[call.queue].lock();
        let (visible, hidden) = queue.refresh(now_us());
        match call.operation {
            Operation::Receive => {
                // Other polls may have to wake sooner, when these messages come back.
                if visible > 0 {
                    self.changed.notify_waiters();
                }
                receive(queue, &call.input)
            }
            Operation::DeleteBatch => self.delete(queue, &call.input.entries),
            Operation::GetAttributes => {
                let name = QUEUES[call.queue];
                let all = [
                    ("ApproximateNumberOfMessages", visible.to_string()),
                    ("ApproximateNumberOfMessagesNotVisible", hidden.to_string()),
                    ("QueueArn", format!("arn:aws:sqs:{AWS_REGION}:{AWS_ACCOUNT_ID}:{name}")),
                    ("VisibilityTimeout", DEFAULT_VISIBILITY_S.to_string()),
                ];
                let is_asked = |name| {
                    call.input.attribute_names.iter().any(|asked| asked == "All" || asked == name)
                };
                json!({"Attributes": all.into_iter().filter(|(name, _)| is_asked(*name)).collect::<Value>()})
            }
        }
    }

    fn delete(&self, queue: &mut Queue, entries: &[Entry]) -> Value {
        let (mut successful, mut failed) = (Vec::new(), Vec::new());
        for Entry { id, receipt_handle } in entries {
            let receipt = receipt_handle
                .split_once('+')
                .and_then(|(until, serial)| until.parse().ok().zip(serial.parse().ok()));
            if let Some(receipt) = receipt {
                self.deleted.fetch_add(queue.delete(receipt).into(), Relaxed);
                successful.push(json!({"Id": id}));
            } else {
                failed
                    .push(json!({"Id": id, "Code": "ReceiptHandleIsInvalid", "SenderFault": true}));
            }
        }
        json!({"Successful": successful, "Failed": failed})
    }
}

fn receive(queue: &mut Queue, input: &Input) -> Value {
    let until_us = now_us() + input.visibility_timeout.unwrap_or(DEFAULT_VISIBILITY_S) * 1_000_000;
    let next = || {
        let Message { serial, body } = queue.receive(until_us)?;
        Some(json!({
            "MessageId": uuid(*serial),
            "ReceiptHandle": format!("{until_us}+{serial}"),
            "MD5OfBody": hash(MessageDigest::md5(), body.as_bytes()).ok().map(hex::encode),
            "Body": body,
        }))
    };
    let messages: Vec<_> =
        std::iter::from_fn(next).take(input.max_number_of_messages.unwrap_or(1)).collect();
    if messages.is_empty() { json!({}) } else { json!({"Messages": messages}) }
}

impl StandIn for Sqs {
    fn check(
        &self,
        request: &Request,
        _: &mut Session,
        now: i64,
        findings: &mut Findings,
    ) -> Verdict {
        findings.address = operation_name(request).into();
        sigv4::verify(request, &self.account, "sqs", now)?;
        Call::read(request).map(drop)
    }

    fn accept(&self, request: &Request, _: &Findings) -> Response<Bytes> {
        let call = Call::read(request).expect("only a valid call is accepted");
        typed_reply(MEDIA_TYPE, self.perform(&call).to_string())
    }

    fn refuse(&self, _: &Request, answer: &Answer) -> Response<Bytes> {
        let code = answer.reason.as_deref().unwrap_or("InternalError");
        let message = answer.message.as_deref().unwrap_or(code);
        let body = json!({"__type": format!("com.amazonaws.sqs#{code}"), "message": message});
        let mut reply = typed_reply(MEDIA_TYPE, body.to_string());
        // The SDKs go by this header, which has the code as the older Query protocol spelt it.
        let query_code = match code {
            "QueueDoesNotExist" => "AWS.SimpleQueueService.NonExistentQueue".into(),
            _ if code.contains("Batch") => format!("AWS.SimpleQueueService.{code}"),
            _ => code.into(),
        };
        let party = if answer.status < 500 { "Sender" } else { "Receiver" };
        set_header(&mut reply, "x-amzn-query-error", &format!("{query_code};{party}"));
        reply
    }

    fn dead_address(&self, _: &str) -> Answer {
        Answer::new(400, "QueueDoesNotExist")
    }

    fn over_rate_limit(&self) -> Answer {
        Answer::new(400, "RequestThrottled")
    }

    fn bad_credentials(&self, state: Credentials) -> Answer {
        sigv4::bad_credentials(state)
    }
}
