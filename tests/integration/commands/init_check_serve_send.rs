//! A new user's path: `init`, add providers, `check`, `serve`, then the client commands.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::*;

scenario!(from_an_empty_folder on embedded);

fn from_an_empty_folder(rig: &mut Rig) {
    let bellwire = |arguments| run(&mut rig.command(arguments), "");
    let path = rig.folder().join("bellwire.toml");
    bellwire(&["init"]).success();
    let written = fs::read_to_string(&path).unwrap();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(bellwire(&["init"]).failure().contains("exists already"));
    assert_eq!(fs::read_to_string(&path).unwrap(), written);

    assert!(bellwire(&["check"]).failure().contains("no provider"));
    let config = written.replace("127.0.0.1:8470", "127.0.0.1:0") + rig.sandbox.providers_toml();
    fs::write(&path, &config).unwrap();
    bellwire(&["check"]).success();
    rig.sandbox.reset();

    let node = rig.node("a").config(&path).start();
    let key = config.parse::<toml::Table>().unwrap()["server"]["admin_key"].clone();
    let client = |arguments, input: &str| {
        run(node.command(arguments).env("BELLWIRE_KEY", key.as_str().unwrap()), input)
    };
    client(&["suppress", "--user", "u2"], "").success();
    let both = ndjson(&requests(1..3, Request::promotion));
    fs::write(rig.folder().join("both.ndjson"), both).unwrap();
    let said = client(&["send", "both.ndjson", "--wait"], "").stdout;
    assert!(said.contains("accepted") && said.contains("opted out"), "{said}");
    rig.assert_accepted_once([1]);

    assert!(client(&["status", "marketing/n2"], "").success().contains("opted out"));
    let receipts = Receipts(client(&["receipts", "--json"], "").json());
    assert_eq!(receipts.summary(), "1 accepted, 1 suppressed opted_out");
}
