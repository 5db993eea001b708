use std::fs;

use bellwire_schemas::internal;

use super::*;

#[test]
fn gzip_is_read_through_all_its_members_and_must_be_whole() {
    let (start, end) = SAMPLE.split_at(50);
    assert_eq!(people(piped([gzip(format!("\u{feff}{start}")), gzip(end)].concat())), sample());

    let mut packed = gzip(numbered(0..10_000));
    for length in [5, packed.len() / 2, packed.len() - 1] {
        assert_broken(piped(&packed[..length]), "the gzip data is cut short");
    }
    let checksum = packed.len() - 8;
    packed[checksum] ^= 1;
    assert_broken(piped(packed), "the gzip data is damaged");
}

#[test]
fn a_folder_is_read_in_name_order_without_its_markers() {
    let folder = tempfile::tempdir().unwrap();
    let read = || open(Source::Path(folder.path().into()), options([]));
    let write = |name: &str, content: &[u8]| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        content.len() as u64
    };
    for name in ["_SUCCESS", ".part-1.csv.crc", "~$part-1.csv", "_temporary/part-0.csv"] {
        write(name, b"user\nhidden\n");
    }
    assert_broken(read(), "holds no files");

    let size = write("part-3.json", b"[{\"user\": \"d\"}]")
        + write("part-1.csv", b"user;name\nb;Bo\n")
        + write("part-2.jsonl.gz", &gzip("{\"user\": \"c\"}"))
        + write("part-4.csv.gz", &gzip(""))
        + write("day=1/part-9.csv", b"user\na");
    let audience = read().unwrap();
    let progress = audience.progress();
    assert_eq!((progress.done(), progress.total()), (0, Some(size)));
    assert_eq!(
        outline(Ok(audience)),
        ["day=1/part-9.csv:2 a", "part-1.csv:2 b", "part-2.jsonl.gz:1 c", "part-3.json:1 d"]
    );
    assert_eq!(progress.done(), size);

    write("notes.txt", b"Sent on Monday");
    assert_broken(read(), "notes.txt:1: no column holds a user");
    let mut broken = read().unwrap().skip_while(Result::is_ok);
    assert!(broken.next().is_some() && broken.next().is_none(), "an error is the last item");
    assert_broken(open(Source::Path(folder.path().join("lost.csv")), options([])), "lost.csv");
}

#[test]
fn a_location_names_its_source() {
    let s3 = Source::S3 { bucket: "lists".into(), prefix: "a/b".into() };
    assert_eq!("s3://lists/a/b".parse(), Ok(s3));
    assert_eq!("-".parse(), Ok(Source::Stdin));
    assert_eq!("a/b.csv".parse(), Ok(Source::Path("a/b.csv".into())));
    assert!("s3://".parse::<Source>().unwrap_err().contains("bucket"));
    assert!(!"postgres://an:hush@localhost".parse::<Source>().unwrap_err().contains("hush"));
}

#[test]
fn a_row_survives_the_trip_to_the_server() {
    let text =
        r#"{"user": 1, "webpush": {"a": 1}, "registered_at": "2030-01-31T09:00:00Z", "n": 2}"#;
    let Some(Ok(Entry::Row(mut row))) = piped(text).unwrap().next() else { panic!("no row") };
    row.place.file = Some("part-3.csv".into());
    assert_eq!(internal::decode::<Row>(&internal::encode(&row)).unwrap(), row);
}

#[test]
fn mangled_files_never_panic_or_loop() {
    let mut random = fastrand::Rng::with_seed(1);
    let marks = b"\"\",,;\t\r\n\n {}[]:=\\\xc3\xff0E+";
    let json = "[{\"user\": 1, \"fcm\": [\"a\"], \"n\": \"Ân\"},\n{\"sms\": \"+1\"}]";
    for sample in [SAMPLE, json, &json[1..json.len() - 1]].repeat(300) {
        let mut bytes = sample.as_bytes().to_vec();
        for _ in 0..random.usize(1..6) {
            let at = random.usize(..bytes.len());
            bytes.splice(at..at + random.usize(..2), [marks[random.usize(..marks.len())]]);
        }
        let entries = piped(&*bytes).into_iter().flatten().take(bytes.len()).count();
        assert!(entries < bytes.len(), "{}", bytes.escape_ascii());
    }
}
