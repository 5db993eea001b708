//! One suite for both stores, then what is particular to each.

macro_rules! on_both_stores {
    ($($case:ident,)+) => {$(
        mod $case {
            #[tokio::test]
            async fn sqlite() {
                super::$case(&super::Site::embedded()).await;
            }

            #[tokio::test]
            async fn cql() {
                super::Site::served(super::$case).await;
            }
        }
    )+};
}

mod book;
mod conformance;
mod embedded;
mod provider_ids;
mod served;

use std::{panic::AssertUnwindSafe, time::Duration};

use bellwire_schemas::{
    Channel, Digest, Millis, Name, Origin, Outcome, Source, Span, Status, Subject, Target,
};
use futures_util::FutureExt;
use scylla::client::{session::Session, session_builder::SessionBuilder};
use tempfile::TempDir;

use super::{settings::DAY, *};

/// A store that does not exist yet.
struct Site {
    settings: StoreSettings,
    folder: TempDir,
    server: Option<Session>,
}

impl Site {
    fn embedded() -> Self {
        Self { settings: StoreSettings::default(), folder: TempDir::new().unwrap(), server: None }
    }

    /// Runs `test` on a keyspace of its own, which is dropped even if the test fails.
    async fn served(test: impl AsyncFnOnce(&Self)) {
        let node = std::env::var("BELLWIRE_TEST_CQL")
            .expect("BELLWIRE_TEST_CQL names no CQL server: run scripts/test, which starts one");
        let server = SessionBuilder::new().known_node(&node).fetch_schema_metadata(false);
        let server = server.build().await.expect("the CQL server is away: run scripts/test");
        let keyspace = format!("bellwire_test_{:016x}", fastrand::u64(..));
        let settings = StoreSettings { nodes: vec![node], keyspace, ..StoreSettings::default() };
        let site = Self { settings, server: Some(server), ..Self::embedded() };
        let ended = AssertUnwindSafe(test(&site)).catch_unwind().await;
        site.cql("DROP KEYSPACE IF EXISTS {keyspace}").await;
        ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }

    async fn cql(&self, statement: &str) -> scylla::response::query_result::QueryResult {
        let statement = statement.replace("{keyspace}", &self.settings.keyspace);
        self.server.as_ref().unwrap().query_unpaged(statement, ()).await.unwrap()
    }

    fn file(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.folder.path().join(sqlite::FILE)).unwrap()
    }

    async fn open(&self) -> Arc<dyn Store> {
        self.open_keeping(self.settings.retention.0).await
    }

    async fn open_keeping(&self, retention: Duration) -> Arc<dyn Store> {
        let settings = StoreSettings { retention: Span(retention), ..self.settings.clone() };
        let store = open(&settings, self.folder.path()).await.unwrap();
        // Creating tables on a busy machine can outlast a ping, but hardly a write.
        store.record(Arc::new([])).await.unwrap();
        store
    }

    async fn check(&self) -> anyhow::Result<String> {
        check(&self.settings, self.folder.path()).await
    }
}

fn ago(span: Duration) -> Millis {
    Millis(Millis::now().0 - span.as_millis() as i64)
}

/// Request `n{number}` of the service `orders`, accepted at each of the user's devices.
fn accepted(number: u64, user: &str, taken_at: Millis, devices: usize) -> Report {
    let subject = Subject {
        service: "orders".into(),
        id: format!("n{number}").into(),
        category: "order_update".into(),
        taken_at,
        origin: Origin { offset: number, ..Origin::default() },
        ..Subject::default()
    };
    let outcome = |device| {
        let address_hash = Digest::of_address(&format!("{user}/{device}"));
        Outcome {
            target: Some(Target { channel: Channel::Apns, provider: "ios".into(), address_hash }),
            provider_id: Some(address_hash.to_string().into()),
            attempt: 1,
            ..Outcome::new(Some(user.into()), Status::Accepted, None, taken_at)
        }
    };
    Report { subject, outcomes: (0..devices).map(outcome).collect() }
}

/// Every outcome, repeats included, in an order of its own.
fn flat(reports: &[Report]) -> Vec<(&Subject, &Outcome)> {
    let each =
        reports.iter().flat_map(|it| it.outcomes.iter().map(|outcome| (&it.subject, outcome)));
    let mut all: Vec<_> = each.collect();
    all.sort_by_cached_key(|(subject, outcome)| outcome.event_id(subject));
    all
}

#[track_caller]
fn assert_same(found: &[Report], expected: &[Report]) {
    let (found, expected) = (flat(found), flat(expected));
    assert_eq!(found.len(), expected.len(), "outcomes found and expected");
    found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected));
}

async fn history(store: &dyn Store, user: &str) -> Vec<Report> {
    pages(store, user, None, MOST_PER_PAGE).await.concat()
}

async fn pages(
    store: &dyn Store,
    user: &str,
    service: Option<&str>,
    limit: usize,
) -> Vec<Vec<Report>> {
    let (mut pages, mut cursor) = (Vec::new(), None);
    for _ in 0..100 {
        let page = store.by_user(user, service, cursor.as_deref(), limit).await.unwrap();
        pages.push(page.reports);
        cursor = page.next;
        if cursor.is_none() {
            return pages;
        }
    }
    panic!("the pages do not end");
}

async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    for _ in 0..600 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("it never came true that {what}");
}

#[tokio::test]
async fn bad_settings_are_refused_by_name() {
    let cases = [
        (r#"{"keyspace": "a\"; DROP"}"#, "store.keyspace"),
        (r#"{"retention": "401d"}"#, "store.retention"),
        (r#"{"username": "bellwire"}"#, "store.password"),
        (r#"{"nodes": ["127.0.0.1:1"], "ca_file": "absent.pem"}"#, "absent.pem"),
    ];
    let folder = TempDir::new().unwrap();
    for (table, cause) in cases {
        let settings = serde_json::from_str(table).unwrap();
        let error = open(&settings, folder.path()).await.err().unwrap();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
    for table in [r#"{"node": []}"#, r#"{"write_concurrency": 0}"#, r#"{"replication": 0}"#] {
        assert!(serde_json::from_str::<StoreSettings>(table).is_err(), "{table}");
    }
}
