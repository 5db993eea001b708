//! Audiences from a real PostgreSQL and from S3.

use super::kit::*;

scenario!(a_query);
scenario!(an_s3_folder);

fn a_query(rig: &mut Rig) {
    let (node, database) = (rig.serve(), Postgres::primary());
    database.sql(
        "CREATE TABLE devices AS SELECT 'u' || n AS user_id, 'a' || lpad(n::text, 63, '0') AS apns
         FROM generate_series(0, 1499) n",
    );
    let stage = |query: &str, flags: &[&str]| {
        let mut command = creation(&node, "sale");
        run(command.args(["--query", query, "--database-url", &database.url()]).args(flags), "")
    };
    let all = "SELECT * FROM devices";
    assert!(stage(all, &[]).failure().contains("--allow-primary"));
    let breaks_late = "SELECT *, 1 / (1400 - substr(user_id, 2)::int) AS share FROM devices";
    assert!(stage(breaks_late, &["--allow-primary"]).failure().contains("division by zero"));
    node.get("/v1/campaigns/sale").expect(404);

    let flags = ["--allow-primary", "--fetch-rate", "max", "--statement-timeout", "90s"];
    assert!(stage(all, &flags).success().contains("1,500 people"));
    drop(database);
    campaign(&node, "fire sale");
    assert_eq!(ending(&node, "sale"), "done: 1500 accepted");
    rig.assert_accepted_once(0..1500);
}

fn an_s3_folder(rig: &mut Rig) {
    let (node, moto) = (rig.serve(), Moto::start());
    let array: Vec<_> =
        (200..500).map(|n| json!({"user": format!("u{n}"), "apns": token(n)})).collect();
    moto.put("lists", "spring/part-0.csv", people(0..300) + "u9000,zz,\n");
    moto.put("lists", "spring/part-1.json", json!(array).to_string());
    let mut command = creation(&node, "sale");
    let said = run(command.args(["--audience", "s3://lists/spring"]).envs(moto.environment()), "");
    let said = said.success();
    for expected in ["601: 500 people, 100 repeated, 1 bad", "part-0.csv:302: apns"] {
        assert!(said.contains(expected), "{said}");
    }
    campaign(&node, "fire sale");
    assert_eq!(ending(&node, "sale"), "done: 500 accepted");
    rig.assert_accepted_once(0..500);
}
