use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::join_all;
use tokio::net::{TcpListener, TcpStream};

use super::*;

async fn numbers(site: &Site, query: &str) -> Vec<i32> {
    let rows = site.cql(query).await.into_rows_result().unwrap();
    rows.rows::<(i32,)>().unwrap().map(|row| row.unwrap().0).collect()
}

#[tokio::test]
async fn it_opens_while_the_server_is_away_and_connects_later() {
    Site::served(async |site| {
        let door = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let nodes = vec![door.local_addr().unwrap().to_string()];
        let is_up = Arc::new(AtomicBool::new(false));
        let (passes, server) = (is_up.clone(), site.settings.nodes[0].clone());
        tokio::spawn(async move {
            while let Ok((mut client, _)) = door.accept().await {
                if passes.load(Ordering::Relaxed) {
                    let mut server = TcpStream::connect(&server).await.unwrap();
                    tokio::spawn(async move {
                        tokio::io::copy_bidirectional(&mut client, &mut server).await
                    });
                }
            }
        });

        let settings = StoreSettings { nodes, ..site.settings.clone() };
        let store = open(&settings, site.folder.path()).await.unwrap();
        let window: Arc<[_]> = [accepted(1, "an", Millis::now(), 1)].into();
        let refused = store.record(window.clone()).await.unwrap_err();
        assert!(refused.to_string().contains(&settings.nodes[0]), "{refused}");
        assert!(matches!(store.ping().await, Err(StoreError::Unavailable(_))));

        is_up.store(true, Ordering::Relaxed);
        store.record(window.clone()).await.unwrap();
        assert_same(&store.by_id("orders", "n1").await.unwrap(), &window);
    })
    .await;
}

#[tokio::test]
async fn processes_that_start_together_share_one_set_of_tables() {
    Site::served(async |site| {
        let now = Millis::now();
        let all = [0, 1, 2, 3].map(|number| accepted(number, "an", now, 1));
        let start = async |report: &Report| {
            site.open().await.record([report.clone()].into()).await.unwrap();
        };
        join_all(all.iter().map(start)).await;
        assert_same(&history(&*site.open().await, "an").await, &all);
    })
    .await;
}

#[tokio::test]
async fn a_repeat_overwrites_its_row_and_the_ttl_is_what_the_message_has_left() {
    Site::served(async |site| {
        let store = site.open().await;
        let window: Arc<[_]> = [accepted(1, "an", ago(29 * DAY), 1)].into();
        store.record(window.clone()).await.unwrap();
        store.record(window).await.unwrap();
        for table in ["outcomes_by_id", "outcomes_by_user"] {
            let left =
                numbers(site, &format!("SELECT TTL(outcome) FROM {{keyspace}}.{table}")).await;
            assert!(matches!(left[..], [80_000..=86_401]), "{left:?}");
        }
    })
    .await;
}

#[tokio::test]
async fn the_users_of_one_log_partition_share_few_buckets() {
    Site::served(async |site| {
        let partition = |user: &str| {
            (murmur2::murmur2(user.as_bytes(), murmur2::KAFKA_SEED) & 0x7fff_ffff) % 12
        };
        let users = (0..6000).map(|n| format!("u{n}")).filter(|user| partition(user) == 5);
        let now = Millis::now();
        let window = users.zip(0..).map(|(user, n)| accepted(n, &user, now, 1)).collect();
        site.open().await.record(window).await.unwrap();
        let buckets =
            numbers(site, "SELECT DISTINCT bucket FROM {keyspace}.outcomes_by_user").await;
        assert_eq!(buckets.len(), 20);
    })
    .await;
}

#[tokio::test]
async fn check_creates_nothing_and_refuses_more_copies_than_nodes() {
    Site::served(async |site| {
        assert!(site.check().await.unwrap().contains("will be created"));
        let query = "SELECT * FROM system_schema.keyspaces WHERE keyspace_name = '{keyspace}'";
        assert_eq!(site.cql(query).await.into_rows_result().unwrap().rows_num(), 0);

        let settings = StoreSettings { replication: 200.try_into().ok(), ..site.settings.clone() };
        let error = check(&settings, site.folder.path()).await.unwrap_err().to_string();
        assert!(error.contains("store.replication is 200"), "{error}");
    })
    .await;
}

#[tokio::test]
async fn check_gives_up_on_a_server_that_says_nothing() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut site = Site::embedded();
    site.settings.nodes = vec![silent.local_addr().unwrap().to_string()];
    let error = site.check().await.unwrap_err().to_string();
    assert!(error.starts_with(&format!("cannot connect to {}", site.settings.nodes[0])), "{error}");
}
