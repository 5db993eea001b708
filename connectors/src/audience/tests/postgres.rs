use std::time::Instant;

use bellwire_harness::{Postgres, Proxy, eventually};

use super::*;

fn ask(url: &str, query: &str, adjust: impl FnOnce(&mut Options)) -> Result<Audience> {
    let mut options = options([("BELLWIRE_DATABASE_URL", url)]);
    adjust(&mut options);
    open(Source::Query(query.to_owned()), options)
}

fn ask_primary(url: &str, query: &str) -> Result<Audience> {
    ask(url, query, |options| options.allow_primary = true)
}

fn series(rows: usize) -> String {
    format!(r#"SELECT n AS "user" FROM generate_series(1, {rows}) n"#)
}

#[test]
fn a_standby_is_read_and_a_primary_only_when_it_is_meant() {
    let primary = Postgres::primary();
    primary.sql(
        r#"CREATE TABLE people ("user" text, apns text[], sms varchar(20), "Time Zone" text,
                                first_name text, email text);
           INSERT INTO people VALUES
             ('u2', '{}', NULL, NULL, NULL, 'zoe@example.com'),
             ('1042', '{9f2c,NULL,0a11}', '+84 90 123 4567', 'Asia/Ho_Chi_Minh', U&'\00C2n', NULL)"#,
    );
    let standby = primary.standby();
    let query = "SELECT * FROM people ORDER BY 1;\n";
    assert_eq!(people(ask(&standby.url(), query, |_| {})), sample());
    assert_broken(ask(&primary.url(), query, |_| {}), "this database is a primary");
    assert_eq!(people(ask_primary(&primary.url(), query)), sample());

    let typed = r#"SELECT 9007199254740993 AS "user", '\x9f2c'::bytea AS apns,
        '{"endpoint": "e"}'::jsonb AS webpush, to_timestamp(1) AS registered_at, 1.50 AS price,
        date '2030-01-31' AS found, '10.0.0.1'::inet AS seen_from, true AS is_new -- a comment"#;
    let (to, vars) = people(ask(&standby.url(), typed, |_| {})).remove(0);
    assert_eq!((to.user.unwrap().as_str(), &*to.apns[0]), ("9007199254740993", "9f2c"));
    assert_eq!((to.webpush.len(), to.registered_at.unwrap().0), (1, 1000));
    let values: Vec<_> = vars.iter().map(|(_, value)| value).collect();
    assert_eq!(values, ["1.50", "2030-01-31", "10.0.0.1", "true"]);
}

#[test]
fn a_query_that_is_wrong_or_would_write_is_refused() {
    let server = Postgres::primary();
    server.sql("CREATE TABLE people AS SELECT 'a' AS email; CREATE SEQUENCE ids");
    let cases = [
        ("SELECT 1 AS id, 2 AS token", "found id, token; expected at least one of user"),
        ("SELECT email, email FROM people", "columns 1 and 2 are both `email`"),
        ("SELECT user, email FROM people", "a bare `user` is the database's own login"),
        ("SELECT email FROM persons", "\"persons\" does not exist"),
        ("SELECT repeat('a', 300000) AS email", "line 1: the row is longer than the limit"),
        ("SELECT nextval('ids') AS \"user\"", "read-only transaction"),
        ("DELETE FROM people RETURNING email", "the query failed"),
        ("COMMIT; DELETE FROM people", "multiple commands"),
    ];
    for (query, cause) in cases {
        assert_broken(ask_primary(&server.url(), query), cause);
    }
    assert_eq!(server.sql("SELECT count(*) FROM people"), "1");

    let slow = ask(&server.url(), "SELECT email, pg_sleep(600) FROM people", |options| {
        options.allow_primary = true;
        options.statement_timeout = "1s".parse().unwrap();
    });
    assert_broken(slow, "statement timeout");

    let wrong = server.url().replace(Postgres::PASSWORD, "hush");
    assert!(!assert_broken(ask_primary(&wrong, &series(1)), "authentication").contains("hush"));
    let apart = ask("", &series(1), |options| {
        options.database_url = Some(Secret::new(wrong.replace(":hush", "")));
        options.environment.insert("PGPASSWORD".into(), Secret::new(Postgres::PASSWORD));
        options.allow_primary = true;
    });
    assert_eq!(outline(apart), ["line 1 1"]);
    assert_broken(ask_primary("", &series(1)), "set BELLWIRE_DATABASE_URL");
}

#[test]
fn rows_are_fetched_as_they_are_needed_and_no_faster_than_the_rate() {
    let server = Postgres::primary();
    let start = Instant::now();
    let paced = ask(&server.url(), &series(101), |options| {
        options.allow_primary = true;
        options.fetch_rate = Rate::per_second(100.0);
    });
    assert_eq!(people(paced).len(), 101);
    assert!(start.elapsed() >= Duration::from_secs(1));

    // The server would fail on the last row, had it been asked for it.
    let failing = r#"SELECT n AS "user", 1 / (5000 - n) AS x FROM generate_series(1, 5000) n"#;
    let mut audience = ask_primary(&server.url(), failing).unwrap();
    assert_eq!(audience.by_ref().take(4000).flatten().count(), 4000);
    assert_broken(Ok(audience), "division by zero");

    let readers = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'bellwire'";
    let abandoned = ask_primary(&server.url(), &series(5000)).unwrap();
    eventually("one reader", || server.sql(readers) == "1");
    drop(abandoned);
    eventually("the reader to leave", || server.sql(readers) == "0");

    let (proxy, url) = Proxy::before(&server.url());
    let mut audience = ask_primary(&url, &series(50_000)).unwrap();
    audience.next().unwrap().unwrap();
    proxy.cut();
    assert_broken(Ok(audience), "the connection to the database was lost");
}

#[test]
fn a_database_that_never_answers_is_given_up() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://an@{}/db?connect_timeout=1", silent.local_addr().unwrap());
    assert_broken(ask_primary(&url, &series(1)), "the database does not answer");
}

#[test]
fn sslmode_means_what_it_does_to_psql() {
    let issue = || rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let (own, folder) = (issue(), tempfile::tempdir().unwrap());
    let server = Postgres::with_tls(&own.cert.pem(), &own.signing_key.serialize_pem());
    let [trusted, other] =
        [("own", own.cert.pem()), ("other", issue().cert.pem())].map(|(name, pem)| {
            let path = folder.path().join(name);
            std::fs::write(&path, pem).unwrap();
            format!("sslrootcert={}", path.display())
        });
    let is_encrypted = |host: &str, parameters: &str| {
        let url =
            format!("{}?hostaddr=127.0.0.1&{parameters}", server.url().replace("127.0.0.1", host));
        ask_primary(
            &url,
            r#"SELECT ssl::text AS "user" FROM pg_stat_ssl WHERE pid = pg_backend_pid()"#,
        )
    };
    assert_eq!(outline(is_encrypted("localhost", "sslmode=disable")), ["line 1 false"]);
    for (host, parameters) in [
        ("127.0.0.1", "application_name=a%20b".to_owned()),
        ("127.0.0.1", "sslmode=require".to_owned()),
        ("127.0.0.1", format!("sslmode=verify-ca&{trusted}")),
        ("localhost", format!("sslmode=verify-full&{trusted}")),
    ] {
        assert_eq!(outline(is_encrypted(host, &parameters)), ["line 1 true"], "{parameters}");
    }
    for (host, parameters) in [
        ("localhost", "sslmode=verify-full".to_owned()),
        ("localhost", format!("sslmode=require&{other}")),
        ("127.0.0.1", format!("sslmode=verify-full&{trusted}")),
    ] {
        assert_broken(is_encrypted(host, &parameters), "certificate verify failed");
    }
    assert_broken(is_encrypted("localhost", "sslmode=yes"), "sslmode is one of");
    let plain = Postgres::primary();
    let required = ask_primary(&format!("{}?sslmode=require", plain.url()), &series(1));
    assert_broken(required, "does not support TLS");
}
