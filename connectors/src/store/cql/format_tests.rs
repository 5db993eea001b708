//! A row is only ever found where an earlier release filed it. See docs/formats.md.

use bellwire_harness::assert_lines_kept;
use bellwire_schemas::{Digest, Outcome, Status, Subject};

use super::*;

#[test]
fn kept_formats_of_cql_rows() {
    let (service, id, taken_at) = ("orders".into(), "n1".into(), Millis(1 << 41));
    let subject = Subject { service, id, taken_at, ..Subject::default() };
    let outcome = Outcome::new(Some("u1".into()), Status::Accepted, None, taken_at);
    let entry = Entry::new(&subject, &outcome);
    let describe = |(index, bucket, position): (Index, i32, Position)| {
        let (position, body) = (hex::encode(position), hex::encode(entry.body()));
        format!("{} {} {bucket} {position} {body}", cluster::table(index), index.order())
    };
    let mut lines: Vec<_> = rows(&entry).map(describe).collect();

    let key = Digest::of_user("u1");
    let columns = |shape: &str| {
        shape.split_whitespace().take_while(|word| *word != "WITH").collect::<Vec<_>>().join(" ")
    };
    let card = format!("{} {}", book::bucket(key), columns(book::SHAPE));
    lines.extend(Shelf::ALL.map(|shelf| format!("{} {card}", shelf.table())));
    let (bucket, shape) = (provider_ids::bucket(&key.0), provider_ids::shape(DAY));
    lines.push(format!("{} {bucket} {}", provider_ids::TABLE, columns(&shape)));
    assert_lines_kept("cql.txt", &lines);
}
