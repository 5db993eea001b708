//! The query of docs/analytics.md counts real receipts right, however often they are loaded.

use std::{fs, process::Command};

use crate::{callbacks::kit::arrival, support::*};

scenario!(delivery_rate on kafka);

/// Makes a table of the receipts on standard input, and prints the rows of a query.
const IN_SQLITE: &str = "
import json, sqlite3, sys
rows, db = [json.loads(line) for line in sys.stdin], sqlite3.connect(':memory:')
db.execute('CREATE TABLE receipts (%s)' % ', '.join(f'`{name}`' for name in rows[0]))
db.executemany('INSERT INTO receipts VALUES (%s)' % ', '.join(f':{it}' for it in rows[0]), rows)
for row in db.execute(sys.argv[1]): print(json.dumps(row))
";

fn delivery_rate(rig: &mut Rig) {
    let refusal = |n| Rule::new(Answer::new(413, "PayloadTooLarge")).address(token(n));
    let outage = Rule::new(Answer::new(503, "ServiceUnavailable")).address(token(3)).times(1);
    rig.script(Apns, Behaviour::rules([outage, refusal(4).times(1), refusal(5)]));
    let node = rig.set("categories.order_update.track", true).serve();
    node.suppress(json!({"user": "u7"}));
    node.send(requests(1..=5, Request::order));
    // It has no room for a token, so it is not tracked.
    node.send(Request::order(6).with("content.body", "x".repeat(4000)));
    node.send([Request::order(7), Request::order(1), Request::login_code(8)]);
    let endings = "5 accepted, 1 duplicate, 2 failed payload_too_large, 1 suppressed opted_out";
    assert_eq!(node.await_settled(9).endings(), endings);

    // The fourth goes through this time, and the fifth fails again.
    node.cli(&["replay", "--status", "failed", "--execute"]).success();
    node.await_settled(11);
    for (number, status) in [(1, "delivered"), (1, "opened"), (3, "opened"), (4, "delivered")] {
        let push: Value = arrival(rig, &token(number)).body.parse().unwrap();
        let report = json!({"token": push["bellwire_token"], "status": status});
        node.anonymous().post("/reports", report).expect(204);
    }

    let receipts = run(python(rig, "receipts.py").args(["--count", "16", "--timeout", "100"]), "");
    let receipts = receipts.success();
    let page = fs::read_to_string(project_file("docs/analytics.md")).unwrap();
    let query = page.split_once("```sql\n").unwrap().1.split_once("```").unwrap().0;
    for loaded in [receipts.clone(), receipts.repeat(2)] {
        let mut sqlite = Command::new(test_variable("PYTHON"));
        let rows: Vec<Value> = run(sqlite.args(["-c", IN_SQLITE, query]), &loaded).json();
        let expected = [
            json!(["login_code", "apns", 1, 1, 0, 0, 100.0, null]),
            json!(["order_update", "apns", 6, 5, 4, 3, 83.3, 75.0]),
        ];
        assert_eq!(rows, expected, "{receipts}");
    }
}
