//! Creates, steers and follows campaigns.

use std::process::Command;

pub use bellwire_schemas::campaign::{CampaignState, CampaignView};

pub use crate::support::*;

/// The user `u7` at [`token`]`(7)`, for each number.
pub fn people(numbers: impl IntoIterator<Item = u64>) -> String {
    let rows = numbers.into_iter().map(|n| format!("u{n},{},\n", token(n)));
    "user,apns,fcm\n".to_owned() + &rows.collect::<String>()
}

/// Further rows for [`people`], on FCM.
pub fn android_rows(numbers: impl IntoIterator<Item = u64>) -> String {
    numbers.into_iter().map(|n| format!("u{n},,{}\n", fcm_token(n))).collect()
}

/// `campaign create` for a promotion from marketing, which still lacks its audience.
pub fn creation(node: &Node, name: &str) -> Command {
    let mut command = node.command(&["campaign", "create", name, "--title", name]);
    command.args(["--service", "marketing", "--category", "promotion", "--body", "Half price"]);
    command
}

#[track_caller]
pub fn create(node: &Node, name: &str, audience: &str, flags: &[&str]) -> CampaignView {
    run(creation(node, name).args(["--json", "--audience", "-"]).args(flags), audience)
        .json()
        .remove(0)
}

/// `bellwire campaign WORDS`, which must succeed.
#[track_caller]
pub fn campaign(node: &Node, words: &str) -> String {
    attempt(node, words).success()
}

#[track_caller]
pub fn attempt(node: &Node, words: &str) -> Ran {
    run(node.command(&["campaign"]).args(words.split(' ')), "")
}

/// Whenever it is looked at, its counts must add up to its audience.
#[track_caller]
pub fn view(node: &Client, name: &str) -> CampaignView {
    let view: CampaignView = node.get(&format!("/v1/campaigns/{name}")).expect(200).json();
    let people = view.audience.as_ref().map_or(0, |report| report.people);
    assert_eq!(view.counts.values().sum::<u64>(), people, "{view:?}");
    view
}

#[track_caller]
pub fn await_view(
    node: &Client,
    name: &str,
    holds: impl Fn(&CampaignView) -> bool,
) -> CampaignView {
    wait_for(&format!("a change in the campaign {name}"), || Some(view(node, name)).filter(&holds))
}

/// Waits for the end, and gives it as `done: 2 accepted, 1 suppressed`.
#[track_caller]
pub fn ending(node: &Client, name: &str) -> String {
    let view = await_view(node, name, |view| view.finished);
    let counts: Vec<_> = view.counts.iter().map(|(status, n)| format!("{n} {status}")).collect();
    format!("{}: {}", view.state, counts.join(", "))
}

/// Lifts the pace of a campaign that was slow so that it could be caught halfway.
#[track_caller]
pub fn hurry(node: &Node, name: &str) -> String {
    campaign(node, &format!("pace {name} --rate max"));
    ending(node, name)
}

/// No campaign sends anything, while the pipeline shows that it works by refusing a request.
#[track_caller]
pub fn assert_quiet(rig: &Rig, node: &Node) {
    let before = rig.accepted().len();
    let id = format!("probe-{}", Millis::now().0);
    let probe = Request::promotion(0).with("id", id).with("to.apns", ["dead".repeat(16)]);
    story_of(node, probe, 1);
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(rig.accepted().len(), before);
}
