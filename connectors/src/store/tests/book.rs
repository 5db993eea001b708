//! What both stores must do alike with the contact book.

use bellwire_schemas::{
    To,
    contact::{ContactUpdate, Fact, MOST_DEVICES, Slot},
};
use serde_json::{Value, json};

use super::*;

on_both_stores! {
    a_crowd_is_found_in_order_and_outlasts_the_retention,
    updates_converge_in_any_order,
    tidying_leaves_no_void_address_and_bounds_the_card,
}

const START: Millis = Millis(1_700_000_000_000);

/// The update, as if it arrived this many milliseconds after the start.
fn write(user: &str, mut update: Value, at: i64, serial: usize) -> (Digest, Edit) {
    update["user"] = user.into();
    let update: ContactUpdate = serde_json::from_value(update).unwrap();
    let entries = update.check(Millis(START.0 + at), serial as u64).unwrap().entries;
    (Digest::of_user(user), Edit::Write(entries))
}

async fn card(store: &dyn Store, user: &str) -> Card {
    store.cards(Shelf::Contacts, vec![Digest::of_user(user)]).await.unwrap().remove(0)
}

async fn tidy(store: &dyn Store, user: &str) {
    let edits = card(store, user).await.tidying().into_iter();
    let edits = edits.map(|edit| (Digest::of_user(user), edit)).collect();
    store.edit(Shelf::Contacts, edits).await.unwrap();
}

async fn a_crowd_is_found_in_order_and_outlasts_the_retention(site: &Site) {
    // All in one of CQL's buckets, so that they need several requests.
    let names = (0..).map(|n| Name::from(format!("u{n}")));
    let crowd =
        names.clone().filter(|user| cql::book::bucket(Digest::of_user(user)) == 0).take(250);
    let known: Vec<_> = crowd.chain(names.take(2000)).collect();
    let edits = known.iter().map(|user| write(user, json!({"fcm": [user]}), 0, 0)).collect();
    let brief = site.open_keeping(Duration::from_secs(1)).await;
    brief.edit(Shelf::Contacts, edits).await.unwrap();
    tokio::time::sleep(Duration::from_millis(2100)).await;

    let store = site.open().await;
    let asked = [&known[..], &["stranger".into()], &known[..300]].concat();
    let found = store.contacts(&asked).await.unwrap();
    assert_eq!(found.len(), asked.len());
    for (user, person) in asked.iter().zip(found) {
        let tokens = person.map(|person| To::from(person).fcm);
        assert_eq!(tokens, (user != "stranger").then(|| vec![user.to_string()]));
    }
    let other_shelf = store.cards(Shelf::Claims, vec![Digest::of_user("u1")]).await;
    assert_eq!(other_shelf.unwrap(), [Card::default()]);
}

async fn updates_converge_in_any_order(site: &Site) {
    let store = site.open().await;
    let (undated, dated) = (Millis(0), Millis(START.0 + 15));
    let story = [
        (0, json!({"fcm": ["before"], "time_zone": "Asia/Seoul"})),
        (10, json!({"fcm": ["also-before"]})),
        (10, json!({"replace": true, "fcm": ["kept", "gone"], "email": "z@example.com"})),
        (20, json!({"email": "y@example.com", "sms": "+84901234567"})),
        (20, json!({"email": "a@example.com", "remove": ["gone", "y@example.com"]})),
        (30, json!({"apns": ["AB"], "remove": ["+84 90 123 4567", "ab"]})),
        (40, json!({"registered_at": dated, "locale": "vi", "email": "late@example.com"})),
        (41, json!({"registered_at": dated, "locale": "en", "fcm": ["gone"]})),
        (50, json!({"registered_at": undated, "fcm": ["listed", "kept"], "locale": "fr"})),
    ];
    let expected =
        json!({"apns": ["ab"], "fcm": ["kept"], "email": "a@example.com", "locale": "en"});

    let mut random = fastrand::Rng::with_seed(1);
    for user in (0..20).map(|n| Name::from(format!("u{n}"))) {
        let each = story.iter().enumerate();
        let each = each.map(|(serial, (at, update))| write(&user, update.clone(), *at, serial));
        let mut edits: Vec<_> = each.clone().chain(each).collect();
        random.shuffle(&mut edits);
        for edits in edits.chunks(random.usize(1..=edits.len())) {
            store.edit(Shelf::Contacts, edits.to_vec()).await.unwrap();
            tidy(&*store, &user).await;
        }
        let person = store.contacts(&[user]).await.unwrap().remove(0).unwrap();
        let dates: Vec<_> = person.endpoints.iter().map(|it| it.registered_at).collect();
        assert_eq!(dates, [30, 10, 20].map(|at| Some(Millis(START.0 + at))));
        let to = To { user: None, ..person.into() };
        assert_eq!(to, serde_json::from_value(expected.clone()).unwrap());
    }
}

async fn tidying_leaves_no_void_address_and_bounds_the_card(site: &Site) {
    let store = site.open().await;
    let count = MOST_DEVICES + 20;
    let devices =
        (0..count).map(|n| write("an", json!({"fcm": [format!("t{n:03}")]}), n as i64, 0));
    let email = write("an", json!({"email": "an@example.com"}), 0, 0);
    store.edit(Shelf::Contacts, devices.chain([email]).collect()).await.unwrap();
    tidy(&*store, "an").await;
    let to = To::from(card(&*store, "an").await.into_person(&"an".into()).unwrap());
    assert_eq!((to.fcm.len(), &*to.fcm[0]), (MOST_DEVICES, "t020"));
    assert_eq!(to.email.unwrap(), "an@example.com");

    let nothing = write("an", json!({"replace": true}), 1000, 0);
    store.edit(Shelf::Contacts, vec![nothing]).await.unwrap();
    tidy(&*store, "an").await;
    let left = card(&*store, "an").await;
    let facts: Vec<_> = left.entries().iter().map(|it| (it.slot, &it.fact)).collect();
    assert_eq!(facts, [(Slot::Replaced, &Fact::Nothing), (Slot::Email, &Fact::Nothing)]);
    assert_eq!(left.into_person(&"an".into()), None);
}
