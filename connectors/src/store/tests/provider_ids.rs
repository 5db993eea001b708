use bellwire_schemas::Reference;

use super::*;

fn entries(numbers: std::ops::Range<i64>) -> Vec<(Digest, Reference)> {
    let Report { subject, mut outcomes } = accepted(1, "an", Millis::now(), 1);
    let Outcome { user, target, at: sent_at, .. } = outcomes.remove(0);
    let first = Reference { subject, user, seat: 0, target: target.unwrap(), attempt: 1, sent_at };
    let entry =
        |n: i64| (provider_id_key(&n.to_string()), Reference { seat: n as u32, ..first.clone() });
    numbers.map(entry).collect()
}

/// Stores `count` ids in two overlapping calls, and asks for those and for as many unknown ones.
async fn known_ids_are_found(site: &Site, count: i64) {
    let (store, mut all) = (site.open().await, entries(0..2 * count));
    let keys = all.iter().map(|(key, _)| *key).collect();
    all.truncate(count as usize);
    store.remember_ids(all.clone()).await.unwrap();
    store.remember_ids(all[..100].to_vec()).await.unwrap();
    assert!(site.open().await.find_ids(keys).await.unwrap() == all.into_iter().collect());
}

#[tokio::test]
async fn across_segments_on_sqlite() {
    known_ids_are_found(&Site::embedded(), sqlite::SEGMENT_ROWS).await;
}

#[tokio::test]
async fn on_cql() {
    Site::served(async |site| known_ids_are_found(site, 2000).await).await;
}

#[tokio::test]
async fn the_embedded_store_sheds_them_in_time() {
    let site = Site::embedded();
    let store = site.open_keeping(Duration::from_secs(1)).await;
    store.remember_ids(entries(0..10)).await.unwrap();
    let rows = "SELECT (SELECT count(*) FROM attempts) + (SELECT count(*) FROM provider_ids)";
    let left = || site.file().query_row(rows, [], |row| row.get::<_, i64>(0)).unwrap();
    eventually("they are trimmed", async || left() == 0).await;
}
