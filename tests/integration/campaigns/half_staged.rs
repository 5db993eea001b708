//! An audience that did not arrive whole cannot be fired, and does not keep its name.

use std::{io::Write, process::Stdio};

use super::kit::*;

scenario!(cannot_be_fired);
scenario!(early_refusals_reach_the_client on embedded);

/// An upload that goes on for as long as its input is kept open.
fn begin(rig: &Rig, node: &Node, name: &str) -> (Process, std::io::PipeWriter) {
    let (input, mut pipe) = std::io::pipe().unwrap();
    let mut command = creation(node, name);
    command.args(["--audience", "-"]).stdin(Stdio::from(input));
    let process = Process::spawn(&mut command, &rig.folder().join("upload"));
    drop(command);
    // After a refusal, nothing reads it.
    let _ = pipe.write_all(people(0..12_000).as_bytes());
    (process, pipe)
}

fn cannot_be_fired(rig: &mut Rig) {
    let node = rig.serve();
    let status = |node: &Node| node.get("/v1/campaigns/sale").status;
    let refuses = |node: &Node| {
        eventually("staging to begin", || status(node) == 200);
        for verb in ["fire sale", "arm sale"] {
            assert!(attempt(node, verb).failure().contains("not fully staged"));
        }
    };
    let upload = begin(rig, &node, "sale");
    refuses(&node);
    drop(upload);
    eventually("the client's death to free the name", || status(&node) == 404);

    let open_quote = people(0..12_000) + "\"u1,";
    let broken = run(creation(&node, "sale").args(["--audience", "-"]), &open_quote).failure();
    assert!(broken.contains("line 12002"), "{broken}");
    assert_eq!(status(&node), 404);

    let (mut upload, _pipe) = begin(rig, &node, "sale");
    refuses(&node);
    node.kill();
    assert!(!upload.await_exit().success());
    let node = rig.serve();
    refuses(&node);
    create(&node, "sale", &people(0..3), &[]);
    campaign(&node, "fire sale");
    assert_eq!(ending(&node, "sale"), "done: 3 accepted");
    rig.assert_accepted_once(0..3);
}

fn early_refusals_reach_the_client(rig: &mut Rig) {
    let node = rig.serve();
    create(&node, "taken", &people(0..1), &[]);
    let (mut upload, _pipe) = begin(rig, &node, "taken");
    assert_eq!(upload.await_exit().code(), Some(1));
    assert_eq!(upload.stderr(), "error: a campaign of that name exists\n");

    let words = ["campaign", "create", "new", "--service", "marketing", "--title", "Hello"];
    let mut unknown = node.command(&words);
    unknown.args(["--category", "promotino", "--audience", "-"]);
    assert!(run(&mut unknown, &people(0..200_000)).failure().contains("no category `promotino`"));

    for (nobody, why) in
        [("user,apns\n", "nobody is in it"), ("user,apns\nu1,zz\n", "line 2: apns")]
    {
        let refusal = run(creation(&node, "new").args(["--audience", "-"]), nobody).failure();
        assert!(refusal.contains(why), "{refusal}");
    }
    assert_eq!(campaign(&node, "list").lines().count(), 1);
}
