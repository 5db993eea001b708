use super::*;

fn rows(site: &Site, table: &str) -> i64 {
    site.file().query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn look_ups_span_segments_and_the_trim_removes_only_expired_ones() {
    let site = Site::embedded();
    let store = site.open().await;
    let old = accepted(0, "an", ago(20 * DAY), 1);
    let crowd = accepted(1, "bo", ago(20 * DAY), sqlite::SEGMENT_ROWS as usize - 1);
    let new = accepted(2, "an", Millis::now(), 1);
    store.record([old.clone(), crowd, new.clone()].into()).await.unwrap();
    assert_eq!(rows(&site, "segments"), 2);
    assert_eq!(history(&*store, "an").await, [new.clone(), old]);
    drop(store);

    let store = site.open_keeping(10 * DAY).await;
    eventually("the old segment is gone", async || rows(&site, "segments") == 1).await;
    assert_eq!((rows(&site, "outcomes"), rows(&site, "lookup")), (1, 2));
    assert_eq!(history(&*store, "an").await, [new]);
}

#[tokio::test]
async fn a_running_store_empties_itself_and_fills_again() {
    let site = Site::embedded();
    let store = site.open_keeping(Duration::from_secs(1)).await;
    for number in 0..2 {
        // Dated ahead, so that it is written however slowly the test runs.
        store.record([accepted(number, "an", Millis::now() + DAY, 1)].into()).await.unwrap();
        eventually("it is trimmed", async || rows(&site, "outcomes") == 0).await;
        assert_eq!(rows(&site, "lookup"), 0);
    }
}

#[tokio::test]
async fn a_write_in_progress_holds_up_no_look_up() {
    let site = Site::embedded();
    let store = site.open().await;
    let report = accepted(1, "an", Millis::now(), 1);
    store.record([report.clone()].into()).await.unwrap();
    let writer = site.file();
    writer.execute_batch("BEGIN EXCLUSIVE; DELETE FROM outcomes").unwrap();
    assert_eq!(store.by_id("orders", "n1").await.unwrap(), [report]);
}

#[tokio::test]
async fn check_creates_nothing_and_names_a_file_that_is_no_store() {
    let site = Site::embedded();
    assert!(site.check().await.unwrap().contains("will be created"));
    assert_eq!(site.folder.path().read_dir().unwrap().count(), 0);
    std::fs::write(site.folder.path().join(sqlite::FILE), "text ".repeat(100)).unwrap();
    let error = format!("{:#}", site.check().await.unwrap_err());
    assert!(error.contains("store.db") && error.contains("not a database"), "{error}");
}
