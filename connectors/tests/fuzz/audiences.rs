//! Audience files: CSV and its relatives, JSON, UTF-16 and gzip.

use std::io::Write;

use bellwire_connectors::audience::{Entry, Options, Source, open};
use bellwire_harness::fuzz;
use bellwire_schemas::{Row, internal};
use flate2::{Compression, write::GzEncoder};

use crate::bounded;

const TABLE: &str = "user,apns,sms,time_zone,first_name,email\r\n\
                     1042,9f2c 0a11,+84 90 123 4567,Asia/Ho_Chi_Minh,\"Ân \"\"B\"\",\nC\",\r\n\
                     u2,\"[\"\"ab\"\"]\",,,,zoe@example.com\r\n";
const PERSON: &str = r#"{"user": 1042, "apns": ["9f2c"], "first_name": "Ân\n]}", "n": {"a": [1]}}"#;

fn corpus() -> Vec<Vec<u8>> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(TABLE.as_bytes()).unwrap();
    vec![
        TABLE.into(),
        b"sep=;\nuser;sms\nu1;'+84901234567\n".into(),
        b"user\tfcm\nu1\t{a,b}\n".into(),
        format!("\u{feff}{TABLE}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        gzip.finish().unwrap(),
        format!("{PERSON}\n{PERSON}\n").into(),
        format!("[{PERSON},\n{PERSON}]").into(),
    ]
}

#[test]
fn a_damaged_file_comes_to_an_end_with_its_rows_in_order() {
    let options = Options::default();
    fuzz(&corpus(), 1500, |input| {
        // A new one each time, since rewriting a file waits for the disk.
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(input).unwrap();
        let read = || -> anyhow::Result<Vec<Entry>> {
            open(Source::Path(file.path().into()), options.clone())?.collect()
        };
        let Ok(entries) = bounded(input, read) else { return false };
        assert!(entries.is_sorted_by_key(|entry| match entry {
            Entry::Row(row) => row.place.line,
            Entry::Bad(bad) => bad.place.line,
        }));
        entries.iter().all(|entry| {
            let Entry::Row(row) = entry else { return false };
            assert_eq!(&internal::decode::<Row>(&internal::encode(row)).unwrap(), row);
            true
        })
    });
}
