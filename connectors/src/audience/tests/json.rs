use super::*;

const AN: &str = r#"{"user": 1042, "apns": ["9f2c", "0a11"], "sms": "+84 90 123 4567", "Time Zone": "Asia\/Ho_Chi_Minh", "first_name": "\u00c2n"}"#;
const ZOE: &str = r#"{"email": "zoe@example.com", "user": "u2", "fcm": [], "first_name": null}"#;

#[test]
fn lines_and_arrays_give_the_result_of_the_table() {
    let spread = |object: &str| object.replace(", \"", ",\n  \"").replace('{', "{\n  ");
    let variants = [
        format!("{AN}\n{ZOE}\n"),
        format!("\u{feff}\r\n{AN}\r\n\r\n\u{feff}{ZOE}"),
        format!("{}\n{}\n", spread(AN), spread(ZOE)),
        format!("{}\n{ZOE}", AN.replace(r#"["9f2c", "0a11"]"#, r#""9f2c|0a11""#)),
        format!("[{AN},{ZOE}]"),
        format!(" [\n{},\n{},\n]\n", spread(AN), spread(ZOE)),
        format!("[{AN}]\n[]\n[{ZOE}]\n"),
    ];
    for variant in variants {
        assert_eq!(people(piped(&*variant)), sample(), "{variant}");
    }
    assert_eq!(people(piped("[]")), []);
}

#[test]
fn values_keep_their_spelling() {
    let text = r#"{"user": 123456789012345678901234567890, "price": 1.50, "new": true, "tags": ["a"],
        "fcm": "t", "webpush": {"endpoint": "e"}, "registered_at": "1970-01-01T01:00:01+01:00"}"#;
    let (to, vars) = people(piped(text)).remove(0);
    assert_eq!(to.user.unwrap(), "123456789012345678901234567890");
    assert_eq!((to.fcm, to.webpush.len()), (vec!["t".to_owned()], 1));
    assert_eq!(to.registered_at.unwrap().0, 1000);
    let values: Vec<_> = vars.iter().map(|(_, value)| value).collect();
    assert_eq!(values, ["1.50", "true", r#"["a"]"#]);
}

#[test]
fn a_damaged_line_is_reported_and_the_next_one_read() {
    let cases: [(&[u8], &str); 10] = [
        (br#"{"user": "b"#, "not valid JSON"),
        (br#"{"user":"#, "not valid JSON"),
        (br#"{user: 1}"#, "not valid JSON: key must be a string"),
        (br#"12 rows"#, "expected a JSON object"),
        (br#"{"user": 1.23e+15}"#, "user: a spreadsheet"),
        (br#"{"user": true}"#, "user: expected text"),
        (br#"{"fcm": [["t"]]}"#, "fcm: expected text"),
        (br#"{"email": ["a@example.com", "b@example.com"]}"#, "email: expected one value"),
        (br#"{"user": "b", "User": "c"}"#, "columns 1 and 2 are both `user`"),
        (b"{\"user\": \"Zo\xeb\"}", "the text is not UTF-8"),
    ];
    for (line, problem) in cases {
        let text = [b"{\"user\": \"a\"}\n", line, b"\n{\"user\": \"z\"}\n"].concat();
        assert_outline(piped(text), &["line 1 a", &format!("line 2: {problem}"), "line 3 z"]);
    }
    let mixed = piped(b"[null,\n{\"user\":\n\"\xeb\"}, {\"user\": \"z\"}]");
    assert_outline(
        mixed,
        &["line 1: expected a JSON", "line 2: the text is not UTF-8", "line 3 z"],
    );
}

#[test]
fn an_array_on_one_line_is_streamed() {
    let objects: Vec<_> =
        (0..20_000).map(|n| format!(r#"{{"user":"u{n}","fcm":"{n:090}"}}"#)).collect();
    let text = format!("[{}]", objects.join(","));
    let mut audience = piped(&*text).unwrap();
    let first = audience.next().unwrap().unwrap();
    assert!(matches!(first, Entry::Row(_)) && audience.progress().done() < text.len() as u64 / 2);
    assert_eq!(people(Ok(audience)), people(piped(numbered(1..20_000))));
}

#[test]
fn json_that_cannot_be_understood_is_refused() {
    let cases = [
        ("// Export\n[\n{\n\"apns\": [\n\"9f2c\"\n]}]".to_owned(), "line 2: JSON starts here"),
        (format!("[{AN},\n{ZOE}"), "line 2: the array is not closed"),
        (format!("[{AN},\n{{\"user\": \"b"), "line 2: not valid JSON"),
        (format!("[{AN},\n{{\n\"user\" 1}}, {ZOE}]"), "line 3: not valid JSON"),
        (format!("{{\"users\": [{}{AN}]}}", format!("{AN},").repeat(3000)), "in no outer object"),
        (format!("{{\"users\": [{AN}]}}"), "found users; expected at least one of user, apns"),
        ("{\"id\": 1, \"token\": \"t\"}\n".repeat(2000), "line 1: no column holds a user"),
        ("[\"u1\", \"u2\"]".to_owned(), "line 1: expected a JSON object"),
    ];
    for (text, cause) in cases {
        assert_broken(piped(text), cause);
    }
    assert_eq!(outline(piped("{\"name\": \"An\"}\n{\"user\": \"b\"}")), ["line 1 ", "line 2 b"]);
}
