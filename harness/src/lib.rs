//! Runs real Bellwire processes against the sandbox, for the integration suite and the benchmark.
//!
//! Everything blocks, and panics when it fails or outlasts [`PATIENCE`]. Start from [`Rig`].

mod command;
mod formats;
mod fuzz;
mod http;
mod kafka;
mod memory;
mod moto;
mod node;
mod postgres;
mod process;
mod proxy;
mod receipts;
mod request;
mod rig;
mod secured;

use std::{
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

pub use command::{Ran, run};
pub use formats::{assert_lines_kept, kept_texts, kept_versions};
pub use fuzz::{fuzz, mutations};
pub use http::{Call, Client, Reply, form_field};
pub use kafka::{Kafka, Letter, Tap};
pub use moto::Moto;
pub use node::{Launch, Node};
pub use postgres::Postgres;
pub use process::Process;
pub use proxy::Proxy;
pub use receipts::Receipts;
pub use request::{Request, fcm_token, requests, token};
pub use rig::{ADMIN_KEY, Deployment, Rig};
pub use secured::Secured;

/// The longest wait for anything. It is reached only by a failing test, so it can suit a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until the condition holds.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Waits until there is a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(200)),
        );
    }
}

/// `BELLWIRE_TEST_{name}`, which says where a service or a tool is.
#[track_caller]
pub fn test_variable(name: &str) -> String {
    let name = format!("BELLWIRE_TEST_{name}");
    std::env::var(&name).unwrap_or_else(|_| panic!("{name} is not set: see docs/testing.md"))
}

static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(1).enable_all().build().expect("a runtime")
});

/// Runs `fn NAME(rig: &mut Rig)` as the tests `NAME::embedded` and `NAME::kafka`.
///
/// Write `scenario!(NAME)` for both, or `scenario!(NAME on kafka)` for one.
#[macro_export]
macro_rules! scenario {
    (@test $name:ident, $test:ident, $deployment:ident) => {
        #[test]
        fn $test() {
            let binary = env!("CARGO_BIN_EXE_bellwire");
            super::$name(&mut $crate::Rig::new(binary, $crate::Deployment::$deployment));
        }
    };
    ($name:ident) => {
        mod $name {
            $crate::scenario!(@test $name, embedded, Embedded);
            $crate::scenario!(@test $name, kafka, Kafka);
        }
    };
    ($name:ident on kafka) => {
        mod $name {
            $crate::scenario!(@test $name, kafka, Kafka);
        }
    };
    ($name:ident on embedded) => {
        mod $name {
            $crate::scenario!(@test $name, embedded, Embedded);
        }
    };
}
