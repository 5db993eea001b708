//! Runs operators' commands, and makes failures to replay.

pub use bellwire_schemas::operations::*;

pub use crate::support::*;

#[track_caller]
pub fn command(node: &Node, words: &str) -> Ran {
    node.cli(&words.split_whitespace().collect::<Vec<_>>())
}

/// `bellwire replay FLAGS`, as `7 replayed, 93 accepted`.
#[track_caller]
pub fn replay(node: &Node, flags: &str) -> String {
    let report: ReplayReport = command(node, &format!("replay --json {flags}")).json().remove(0);
    let skipped = report.skipped.iter().map(|(skip, count)| format!(", {count} {skip}"));
    format!("{} replayed{}", report.replayed, skipped.collect::<String>())
}

/// APNs refuses these people's pushes for good, once each.
pub fn refuse_once(rig: &Rig, people: impl IntoIterator<Item = u64>) {
    let rule = |n| Rule::new(Answer::new(400, "BadPriority")).address(token(n)).times(1);
    rig.script(Apns, Behaviour::rules(people.into_iter().map(rule)));
}

/// The audit, which must find nothing missing.
#[track_caller]
pub fn audited(node: &Node, flags: &str) -> AuditReport {
    command(node, &format!("audit --json {flags}")).json().remove(0)
}

/// Waits until all that waits is just this, as `route ios bulk paused 20; …`.
#[track_caller]
pub fn await_lag(node: &Client, expected: &str) -> Vec<Backlog> {
    let began = Instant::now();
    wait_for(expected, || {
        let mut rows: Vec<Backlog> = node.get("/v1/lag").expect(200).json();
        rows.retain(|row| row.notifications > 0);
        let words =
            rows.iter().map(|Backlog { stage, provider, lane, state, notifications, .. }| {
                let (provider, lane) = (provider.as_deref(), lane.map(Lane::as_str));
                let (provider, lane) = (provider.unwrap_or("-"), lane.unwrap_or("-"));
                format!("{stage} {provider} {lane} {state} {notifications}")
            });
        let found = words.collect::<Vec<_>>().join("; ");
        assert!(
            found == expected || began.elapsed() < PATIENCE / 2,
            "[{found}] is not [{expected}]"
        );
        (found == expected).then_some(rows)
    })
}
