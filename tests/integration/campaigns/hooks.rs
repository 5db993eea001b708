//! The sender's backend is told what is coming, and can hold a campaign back.

use std::sync::Arc;

use axum::{
    Json, Router,
    http::StatusCode,
    routing::{get, post},
};
use parking_lot::Mutex;
use tokio::{net::TcpListener, runtime::Runtime, time::sleep};

use super::kit::*;

scenario!(webhook);
scenario!(health_url);

struct Backend {
    origin: String,
    told: Arc<Mutex<Vec<Value>>>,
    /// The health URL's status, and how long it takes.
    health: Arc<Mutex<(StatusCode, Duration)>>,
    _runtime: Runtime,
}

impl Backend {
    fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let told = Arc::new(Mutex::new(Vec::new()));
        let health = Arc::new(Mutex::new((StatusCode::OK, Duration::ZERO)));
        let (events, answer) = (told.clone(), health.clone());
        let router = Router::new()
            .route("/events", post(async move |Json(event): Json<Value>| events.lock().push(event)))
            .route(
                "/health",
                get(async move || {
                    let (status, delay) = *answer.lock();
                    sleep(delay).await;
                    status
                }),
            );
        runtime.spawn(axum::serve(listener, router).into_future());
        Self { origin, told, health, _runtime: runtime }
    }

    fn await_event(&self, event: &str) -> Value {
        wait_for(event, || self.told.lock().iter().find(|it| it["event"] == event).cloned())
    }
}

fn webhook(rig: &mut Rig) {
    let backend = Backend::start();
    let node = rig.set("services.marketing.hooks", vec![&*backend.origin]).serve();
    let url = format!("{}/events", backend.origin);
    let mut command = creation(&node, "sale");
    command.args(["--audience", "-", "--webhook", &url, "--notice", "2h", "--rate", "5/s"]);
    run(command.env("BELLWIRE_KEY", rig.key_of("marketing")), &people(0..1000)).success();

    campaign(&node, "arm sale");
    assert_eq!(backend.await_event("armed")["campaign"]["audience"]["people"], 1000);
    campaign(&node, &format!("fire sale --at {}", seconds_from_now(3600)));
    assert_eq!(backend.await_event("starting_soon")["campaign"]["state"], "scheduled");
    assert!(campaign(&node, "fire sale").contains("sale is running"));
    backend.await_event("started");
    hurry(&node, "sale");
    assert_eq!(backend.await_event("ended")["campaign"]["counts"], json!({"accepted": 1000}));
    let events: Vec<_> = backend.told.lock().iter().map(|it| it["event"].clone()).collect();
    assert_eq!(events, ["armed", "starting_soon", "started", "ended"]);
}

fn health_url(rig: &mut Rig) {
    let (backend, node) = (Backend::start(), rig.serve());
    let url = format!("{}/health", backend.origin);
    create(&node, "sale", &people(0..4000), &["--health-url", &url, "--rate", "40/s"]);
    *backend.health.lock() = (StatusCode::NOT_FOUND, Duration::ZERO);
    campaign(&node, "fire sale");
    await_view(&node, "sale", |view| view.braked_to == Some(0.0));
    assert!(rig.accepted().is_empty());
    *backend.health.lock() = (StatusCode::OK, Duration::ZERO);
    rig.await_accepted(10);

    *backend.health.lock() = (StatusCode::OK, Duration::from_millis(700));
    await_view(&node, "sale", |view| view.braked_to.is_some_and(|it| it > 0.0 && it < 40.0));
    *backend.health.lock() = (StatusCode::SERVICE_UNAVAILABLE, Duration::ZERO);
    await_view(&node, "sale", |view| view.braked_to == Some(0.0));
    assert!(campaign(&node, "show sale").contains("held by its health URL"));
    std::thread::sleep(Duration::from_secs(2));
    assert_quiet(rig, &node);

    *backend.health.lock() = (StatusCode::OK, Duration::ZERO);
    assert_eq!(hurry(&node, "sale"), "done: 4000 accepted");
    rig.assert_accepted_once(0..4000);
}
