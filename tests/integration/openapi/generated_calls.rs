//! Schemathesis calls every route of `/openapi.json`, and holds the answers to what it says.

use std::{fs, process::Command};

use crate::campaigns::kit::*;

scenario!(get_the_answers_described on embedded);

fn get_the_answers_described(rig: &mut Rig) {
    let node = rig.serve();
    // What schemathesis.toml names, so that look-ups have something to show.
    node.send(Request::order(1));
    node.await_status("orders", "n1", Status::Accepted);
    create(&node, "sale", &people(0..3), &[]);

    let mut document: Value = node.get("/openapi.json").expect(200).json();
    // The node would call whatever address was made up for these.
    let spec = &mut document["components"]["schemas"]["CampaignSpec"]["properties"];
    for hook in ["webhook", "health_url"] {
        spec.as_object_mut().unwrap().remove(hook).unwrap();
    }
    fs::write(rig.folder().join("openapi.json"), document.to_string()).unwrap();

    let mut schemathesis = Command::new(test_variable("PYTHON"));
    schemathesis.args(["-m", "schemathesis.cli", "--config-file"]);
    schemathesis.arg(project_file("tests/integration/openapi/schemathesis.toml"));
    schemathesis.args(["run", "openapi.json", "--url", &node.url]).current_dir(rig.folder());
    schemathesis.env("SCHEMATHESIS_HOOKS", project_file("tests/integration/openapi/ndjson.py"));
    let report = run(schemathesis.env("BELLWIRE_KEY", ADMIN_KEY), "").success();
    assert!(report.contains("passed"), "{report}");
    node.stop();
}
