//! Each kept data folder opens with all its work, and finishes it. The node's clock is set to two
//! hours after the folder was written, so no lifetime or retention ever ends.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use bellwire_sandbox::Provider::Smtp;
use walkdir::WalkDir;

use super::kit::*;

const WRITTEN_AT: &str = "written_at.txt";
const GARBAGE: &str = "not a request";

// Each is a person's number, and their request's.
const SENT: u64 = 1;
const DEAD: u64 = 2;
const RETRYING: u64 = 3;
const SCHEDULED: u64 = 4;
const HALTED: u64 = 5;
const GATHERING: u64 = 6;
const OPTED_OUT: u64 = 7;
const CONTACT: u64 = 8;
const CAMPAIGNS: [(&str, u64); 3] = [("done", 10), ("staged", 20), ("paused", 30)];

/// By mail, since a relay checks no signed time.
fn rig() -> Rig {
    let mut rig = Rig::new(env!("CARGO_BIN_EXE_bellwire"), Deployment::Embedded);
    rig.configure(&rig.sandbox.smtp().toml("mail"))
        .unset("providers.ios")
        .unset("providers.android");
    for category in ["order_update", "promotion", "comment"] {
        rig.configure(&format!("[categories.{category}]\nchannels = ['email']\nttl = '24h'"));
    }
    rig.set("server.public_url", "https://notify.example.com").unset("categories.login_code");
    rig.configure("[categories.comment]\ndigest = { window = '1h', template = 'comments' }");
    crate::timing::kit::use_example_templates(&mut rig);
    rig
}

fn mail(number: u64) -> Request {
    order_to(number, "email", mailbox(number))
}

/// Copies the databases alone, each whole in one file.
fn copy_databases(from: &Path, to: &Path, wanted: impl Fn(&Path) -> bool) {
    for path in WalkDir::new(from).into_iter().map(|entry| entry.unwrap().into_path()) {
        let name = path.strip_prefix(from).unwrap();
        if path.extension().is_some_and(|it| it == "db") && wanted(name) {
            fs::create_dir_all(to.join(name).parent().unwrap()).unwrap();
            if path.with_extension("db-wal").exists() {
                let file = rusqlite::Connection::open(&path).unwrap();
                file.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
            }
            fs::copy(&path, to.join(name)).unwrap();
        }
    }
}

fn write(version: &Path) {
    let rig = rig();
    append(&rig.data_dir("a"), &["send.normal"], GARBAGE.as_bytes());
    let refusal = |number, answer| Rule { address: Some(mailbox(number)), ..Rule::new(answer) };
    let refusals =
        [refusal(DEAD, Answer::new(550, "5.1.1")), refusal(RETRYING, Answer::new(452, "4.2.2"))];
    rig.script(Smtp, Behaviour::rules(refusals));
    let node = rig.serve();
    story_of(&node, mail(SENT), 1);
    story_of(&node, mail(DEAD), 1);
    node.suppress(json!({"user": format!("u{OPTED_OUT}"), "category": "order_update"}));
    node.post("/v1/contacts", json!({"user": format!("u{CONTACT}"), "email": mailbox(CONTACT)}))
        .expect(200);

    for (name, first) in CAMPAIGNS {
        let rows = [first, first + 1].map(|n| format!("u{n},{}\n", mailbox(n)));
        create(&node, name, &format!("user,email\n{}", rows.concat()), &[]);
    }
    campaign(&node, "fire done");
    ending(&node, "done");
    campaign(&node, &format!("fire paused --at {}", seconds_from_now(3600)));
    campaign(&node, "pause paused");

    node.cli(&["pause", "--service", "auth"]).success();
    let comment = |id| {
        let event = mail(GATHERING).with("id", id).with("category", "comment");
        event.with("vars", json!({"author": "Bo"}))
    };
    let scheduled = mail(SCHEDULED).with("send_at", seconds_from_now(3600));
    let halted = mail(HALTED).with("service", "auth");
    node.send([halted, comment("a"), comment("b"), scheduled, mail(RETRYING)]);
    node.await_status("orders", &format!("n{RETRYING}"), Status::Deferred);
    node.stop();
    copy_databases(&rig.data_dir("a"), &version.join("data"), |_| true);
    fs::write(version.join(WRITTEN_AT), format!("{}\n", Millis::now())).unwrap();
}

fn clock_set_to(time: Millis, folder: &Path) -> PathBuf {
    let (library, mut cc) = (folder.join("shift_clock.so"), Command::new("cc"));
    cc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/formats/shift_clock.c"));
    cc.arg(format!("-DSHIFT={}", (time.0 - Millis::now().0) / 1000));
    run(cc.args(["-Wall", "-Werror", "-shared", "-fPIC", "-o"]).arg(&library), "").success();
    library
}

fn open(version: &Path, wanted: impl Fn(&Path) -> bool) {
    let rig = rig();
    copy_databases(&version.join("data"), &rig.data_dir("a"), wanted);
    let written_at = fs::read_to_string(version.join(WRITTEN_AT)).unwrap();
    let now = written_at.trim().parse::<Millis>().unwrap() + Duration::from_hours(2);
    let clock = clock_set_to(now, rig.folder());
    let node = rig.node("a").env("LD_PRELOAD", clock.to_str().unwrap()).start();

    // What was over is still known.
    node.await_status("orders", &format!("n{SENT}"), Status::Accepted);
    let history: Value = node.get(&format!("/v1/users/u{DEAD}/notifications")).expect(200).json();
    assert_eq!(history["notifications"][0]["reason"], "dead_address", "{history}");
    assert_eq!(ending(&node, "done"), "done: 2 accepted");
    assert_eq!(dead_letters(&node).len(), 1);
    assert_eq!(node.get("/v1/dead/0").expect(200).json::<Value>()["text"], GARBAGE);

    // What was due goes, and what was held does not.
    let has_mail = |number| !rig.sandbox.received_by(&mailbox(number)).is_empty();
    eventually("what was due", || [RETRYING, SCHEDULED, GATHERING].into_iter().all(has_mail));
    assert!(rig.sandbox.received_by(&mailbox(GATHERING))[0].body.contains("2 new comments"));
    let states = ["staged", "paused"].map(|name| view(&node, name).state);
    assert_eq!(states, [CampaignState::Staged, CampaignState::Paused]);
    assert_once_each(rig.accepted(), [RETRYING, SCHEDULED, GATHERING].map(mailbox));

    let by_user = mail(CONTACT).with("to", json!({"user": format!("u{CONTACT}")}));
    assert_eq!(story_of(&node, by_user, 1), ["accepted"]);
    assert_eq!(story_of(&node, mail(SENT), 2), ["accepted", "duplicate"]);
    assert_eq!(story_of(&node, mail(OPTED_OUT), 1), ["suppressed opted_out"]);
    assert_eq!(story_of(&node, mail(DEAD).with("id", "again"), 1), ["suppressed dead_address"]);

    node.cli(&["resume", "--service", "auth"]).success();
    node.await_status("auth", &format!("n{HALTED}"), Status::Accepted);
    for (command, name) in [("fire", "staged"), ("resume", "paused")] {
        campaign(&node, &format!("{command} {name}"));
        assert_eq!(ending(&node, name), "done: 2 accepted");
    }
    let everyone = [RETRYING, SCHEDULED, GATHERING, CONTACT, HALTED, 20, 21, 30, 31];
    assert_once_each(rig.accepted(), everyone.map(mailbox));
    node.stop();
}

#[test]
fn kept_formats_of_a_data_folder() {
    for version in kept_versions(write) {
        open(&version, |_| true);
        // With no state files, everything comes from the changelogs.
        open(&version, |name| name.iter().count() == 1);
    }
}
