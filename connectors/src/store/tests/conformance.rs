//! What both stores must do alike.

use super::*;

on_both_stores! {
    outcomes_are_found_by_id_and_by_user_after_reopening,
    repeats_in_any_order_are_seen_once,
    pages_run_newest_first_and_split_no_notification,
    look_ups_are_bounded,
    retention_counts_from_the_message,
    a_newer_format_is_refused,
    erasing_takes_one_users_outcomes_from_both_look_ups,
}

async fn outcomes_are_found_by_id_and_by_user_after_reopening(site: &Site) {
    let now = Millis::now();
    let for_an = accepted(1, "an", now, 2);
    let mut same_id_for_bo = accepted(2, "bo", ago(2 * DAY), 1);
    same_id_for_bo.subject.id = "n1".into();
    let mut campaign = accepted(3, "an", now, 1);
    campaign.subject.origin.source = Source::Audience { campaign: 7 };
    let mut rejected = accepted(4, "", now, 0);
    let odd_id = "'; --\0\n\"thông báo\" ".repeat(25);
    rejected.subject.id = Name::from(&odd_id);
    rejected.outcomes.push(Outcome::new(None, Status::Rejected, None, now));

    let all = [for_an.clone(), same_id_for_bo.clone(), campaign.clone(), rejected.clone()];
    site.open().await.record(all.into()).await.unwrap();

    site.check().await.unwrap();
    let store = site.open().await;
    store.ping().await.unwrap();
    let by_id = async |service, id| store.by_id(service, id).await.unwrap();
    assert_same(&by_id("orders", "n1").await, &[for_an.clone(), same_id_for_bo.clone()]);
    assert_same(&by_id("orders", &odd_id).await, &[rejected]);
    for (service, id) in [("orders", "n3"), ("auth", "n1"), ("order", "sn1"), ("", "")] {
        assert_same(&by_id(service, id).await, &[]);
    }
    assert_same(&history(&*store, "an").await, &[for_an, campaign]);
    assert_same(&history(&*store, "bo").await, &[same_id_for_bo]);
    assert_same(&history(&*store, "").await, &[]);
}

async fn repeats_in_any_order_are_seen_once(site: &Site) {
    let store = site.open().await;
    let now = Millis::now();
    let mut window: Vec<_> =
        (0..2000).map(|n| accepted(n, &format!("u{}", n % 50), now, 2)).collect();
    let mut bounce = window[0].clone();
    bounce.outcomes.iter_mut().for_each(|outcome| outcome.status = Status::Failed);
    window.push(bounce);

    let mut shuffled = window.clone();
    fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
    let part = shuffled[..700].into();
    tokio::try_join!(store.record(part), store.record(window[..].into())).unwrap();
    store.record(shuffled.into()).await.unwrap();

    let of_u0: Vec<_> = window.iter().step_by(50).cloned().collect();
    assert_same(&history(&*store, "u0").await, &of_u0);
    let of_n0 = [window[0].clone(), window[2000].clone()];
    assert_same(&store.by_id("orders", "n0").await.unwrap(), &of_n0);
}

async fn pages_run_newest_first_and_split_no_notification(site: &Site) {
    let store = site.open().await;
    // Five at each instant, over eight days, some with more outcomes than a first scan asks for.
    let start = ago(8 * DAY);
    let mut all: Vec<_> = (0..40)
        .map(|n| accepted(n, "an", start + DAY * (n as u32 / 5), [1, 3, 40][n as usize % 3]))
        .collect();
    all.iter_mut().step_by(4).for_each(|report| report.subject.service = "auth".into());
    store.record(all[..].into()).await.unwrap();

    for (service, sizes) in [(None, &[7, 7, 7, 7, 7, 5][..]), (Some("auth"), &[5, 5])] {
        let mut expected = all.clone();
        expected.retain(|report| service.is_none_or(|it| report.subject.service == it));
        let pages = pages(&*store, "an", service, sizes[0]).await;
        assert_eq!(pages.iter().map(Vec::len).collect::<Vec<_>>(), sizes);
        let found = pages.concat();
        assert!(found.is_sorted_by(|one, next| one.subject.taken_at >= next.subject.taken_at));
        assert_same(&found, &expected);
    }

    assert_eq!(store.by_user("an", None, None, 0).await.unwrap().reports.len(), 1);
    assert_eq!(store.by_user("an", None, None, usize::MAX).await.unwrap().reports.len(), 40);
    for cursor in ["", "next", "00", "ffffffffffffffff", "é000000000000000"] {
        assert_eq!(store.by_user("an", None, Some(cursor), 7).await, Err(StoreError::BadCursor));
    }
    let long_gone = store.by_user("an", None, Some("0000000000000001"), 7).await;
    assert_eq!(long_gone, Ok(Page::default()));
}

async fn look_ups_are_bounded(site: &Site) {
    let store = site.open().await;
    let (earlier, now) = (ago(DAY), Millis::now());
    let mut behind_the_flood = accepted(0, "an", earlier, 1);
    behind_the_flood.subject.service = "auth".into();
    let original = accepted(1, "an", now, 1);
    let mut flood = vec![behind_the_flood.clone(), original.clone()];
    flood.extend((2..MOST_OUTCOMES as u64 + 50).map(|offset| {
        let mut repeat = original.clone();
        repeat.subject.origin.offset = offset;
        repeat.outcomes[0].status = Status::Duplicate;
        repeat
    }));
    store.record(flood.into()).await.unwrap();

    let found = store.by_id("orders", "n1").await.unwrap();
    assert_eq!(flat(&found).len(), MOST_OUTCOMES);
    assert!(found.contains(&original));
    let pages = pages(&*store, "an", Some("auth"), 10).await;
    assert_eq!(pages, [vec![], vec![behind_the_flood]]);
}

async fn retention_counts_from_the_message(site: &Site) {
    let from_a_fast_clock = accepted(0, "an", Millis::now() + DAY / 2, 1);
    let aged = [1, 29, 31].map(|days| accepted(days.into(), "an", ago(days * DAY), 1));
    let mut all = [&[from_a_fast_clock], &aged[..]].concat();
    all.extend([i64::MIN, i64::MAX].map(|time| accepted(40, "an", Millis(time), 1)));
    site.open().await.record(all[..].into()).await.unwrap();

    // What had expired was not written, so a longer period does not bring it back.
    for (days, kept) in [(30, 3), (60, 3), (10, 2)] {
        let store = site.open_keeping(days * DAY).await;
        assert_same(&history(&*store, "an").await, &all[..kept]);
        assert_eq!(store.by_id("orders", "n29").await.unwrap().len(), kept - 2);
    }
}

async fn erasing_takes_one_users_outcomes_from_both_look_ups(site: &Site) {
    let now = Millis::now();
    let for_bo = accepted(1, "bo", now, 1);
    let mut campaign = accepted(3, "an", now, 1);
    campaign.subject.origin.source = Source::Audience { campaign: 7 };
    let more_than_a_scan = accepted(2, "an", ago(DAY), MOST_OUTCOMES + 50);
    let older = accepted(4, "an", ago(20 * DAY), 1);
    let all = [accepted(1, "an", now, 2), for_bo.clone(), campaign, more_than_a_scan, older];
    let store = site.open().await;
    store.record(all.into()).await.unwrap();

    site.open_keeping(10 * DAY).await.erase_history("an").await.unwrap();
    assert_same(&history(&*store, "an").await, &[]);
    for (id, left) in [("n1", &[for_bo.clone()][..]), ("n2", &[]), ("n4", &[])] {
        assert_same(&store.by_id("orders", id).await.unwrap(), left);
    }

    let later = accepted(5, "bo", now, 1);
    store.record([later.clone()].into()).await.unwrap();
    store.unrecord([for_bo].into()).await.unwrap();
    assert_same(&store.by_id("orders", "n1").await.unwrap(), &[]);
    assert_same(&history(&*store, "bo").await, &[later]);
}

async fn a_newer_format_is_refused(site: &Site) {
    drop(site.open().await);
    match site.server {
        Some(_) => drop(
            site.cql("INSERT INTO {keyspace}.format (part, version) VALUES ('outcomes', 2)").await,
        ),
        None => site.file().pragma_update(None, "user_version", 2).unwrap(),
    }
    let used = async {
        let store = open(&site.settings, site.folder.path()).await?;
        anyhow::Ok(store.record([accepted(1, "an", Millis::now(), 1)].into()).await?)
    };
    for error in [used.await.unwrap_err(), site.check().await.unwrap_err()] {
        assert!(format!("{error:#}").contains("in format 2"), "{error:#}");
    }
}
