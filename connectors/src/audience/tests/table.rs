use super::*;

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let (header, rows) = SAMPLE.split_once('\n').unwrap();
    let (first, second) = rows.split_once('\n').unwrap();
    let semicolons = SAMPLE.replace(',', ";");
    let variants = [
        SAMPLE.to_owned(),
        SAMPLE.trim_end().to_owned(),
        format!("\u{feff}{SAMPLE}"),
        SAMPLE.replace('\n', "\r\n"),
        SAMPLE.replace('\n', "\r"),
        SAMPLE.replace(',', "\t"),
        SAMPLE.replace(',', "|"),
        SAMPLE.replace(',', " , "),
        SAMPLE.replace(",,", ",NULL,").replace("Ân,", "Ân,N/A"),
        SAMPLE.replace("1042", "=\"1042\"").replace("Ân", " \"Ân\""),
        SAMPLE.replace('\n', ",,\n"),
        SAMPLE.replace("Ân,", "Ân"),
        SAMPLE.replace('\n', "\n\n,,,,,\n  \n"),
        SAMPLE.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect(),
        format!("sep=;\r\n{semicolons}"),
        format!("Spring offer, all regions\n\n{semicolons}"),
        format!("[Draft] \"Spring\n,,\nEmail,March\nUser,admin\n\n{SAMPLE}"),
        format!(" USER ,APNs,SMS,Time Zone,First Name,E-mail\n{rows}"),
        format!(",{header}\n0,{first}\n1,{second}"),
        format!("{header}\n{first}\n\u{feff}{header}\n{second}"),
        format!(
            "{header}\n{first}\nemail,user,apns,sms,time_zone,first_name\nzoe@example.com,u2\n"
        ),
        semicolons,
    ];
    for variant in variants {
        assert_eq!(people(piped(&*variant)), sample(), "{variant}");
    }
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf16: Vec<_> = format!("\u{feff}{SAMPLE}").encode_utf16().flat_map(to_bytes).collect();
        assert_eq!(people(piped(utf16)), sample());
    }
}

#[test]
fn places_count_every_line_whatever_ends_it() {
    for ending in ["\n", "\r\n", "\r"] {
        let text = "Title\n\nuser,note\na,\"two\nlines\"\n\nb,x\n".replace('\n', ending);
        assert_eq!(outline(piped(text)), ["line 4 a", "line 7 b"]);
    }
    let expected: Vec<_> = (0..20_000).map(|n| format!("line {} u{n}", n + 2)).collect();
    assert_eq!(outline(piped(numbered(0..20_000))), expected);
}

#[test]
fn quoted_text_stays_as_it_is() {
    let text = "user,note,size\r\na,\"x, \"\"y\"\"\r\nz\" ,5\" disk\r\n";
    let vars = [("note".into(), "x, \"y\"\nz".into()), ("size".into(), "5\" disk".into())];
    assert_eq!(people(piped(text))[0].1, vars);
}

#[test]
fn a_cell_may_hold_several_tokens() {
    let to = |column: &str, cell: &str| {
        people(piped(format!("{column}\n\"{}\"\n", cell.replace('"', "\"\"")))).remove(0).0
    };
    for cell in
        ["a:1 b-2", "a:1,b-2", "a:1 | b-2", "a:1\nb-2", "{a:1,NULL,b-2}", r#"["a:1", "b-2"]"#]
    {
        assert_eq!(to("fcm", cell).fcm, ["a:1", "b-2"], "{cell}");
    }
    let printed = to("apns", "<9f2c0a11 5b00ff12> <0a119f2c ff125b00>");
    assert_eq!(printed.apns, ["9f2c0a11 5b00ff12", "0a119f2c ff125b00"]);
    let uris = ["https://a.example/?token=A%2b=", "https://b.example/?token=B"];
    assert_eq!(to("wns", &uris.join(",")).wns, uris);
    let subscription = r#"{"endpoint":"https://a.example/1","keys":{"auth":"x"}}"#;
    assert_eq!(to("webpush", subscription).webpush.remove(0).into_text(), subscription);
    assert_eq!(to("webpush", &format!("[{subscription},{subscription}]")).webpush.len(), 2);
}

#[test]
fn a_damaged_row_is_reported_and_the_next_one_read() {
    let cases: [(&[u8], &str); 15] = [
        (b"1 042,t", "user: this id was formatted as a quantity"),
        (b"a,,,,,,Smith, Jo", "the row has 8 cells and the header has 7"),
        (b"Total: 2 rows", "the row has 1 cell and the header has 7"),
        (b"1.23E+15,t", "user: a spreadsheet turned this into scientific notation"),
        (b"1E+15,t", "user: a spreadsheet"),
        (b"a,\"1,23E+63\"", "fcm: a spreadsheet"),
        (b"a,,8.49E+10", "sms: a spreadsheet"),
        (b"1042.0,t", "user: this id was formatted as a quantity"),
        (b"\"1,042\",t", "user: this id was formatted as a quantity"),
        (b"#REF!,t", "user: this is the error of a spreadsheet formula"),
        (b"a,,,01/02/2030", "registered_at: expected a date, a time and an offset"),
        (b"a,,,,\"https://a.example/?t=1,2\"", "wns: cannot tell where one channel URI ends"),
        (b"a,,,,,https://a.example", "webpush: expected a subscription"),
        (b"a,,,,,,Zo\xeb", "name: the text is not UTF-8"),
        (b"a\xc3,\xab", "user: the text is not UTF-8"),
    ];
    for (row, problem) in cases {
        let header = "\u{feff}user,fcm,sms,registered_at,wns,webpush,name\n";
        let text = [header.as_bytes(), row, b"\n12e45,t\n"].concat();
        assert_outline(piped(text), &[&format!("line 2: {problem}"), "line 3 12e45"]);
    }
    let cut = "line 2: the row has 2 cells and the header has 3; the file may be cut short";
    assert_outline(piped("user,fcm,name\na,half-a-tok"), &[cut]);
    assert_outline(piped("user,,name\na,x,An\n"), &["line 2: there is a value in a column that"]);
}

#[test]
fn values_that_name_a_column_are_still_values() {
    let text = "user,channel\nuser,post\na,email\n";
    assert_eq!(outline(piped(text)), ["line 2 user", "line 3 a"]);
    assert_broken(piped("id,role\n1,user\n2,admin\n"), "line 1: no column holds a user");
}

#[test]
fn a_table_that_cannot_be_understood_is_refused() {
    let wide: String = (0..MOST_COLUMNS).map(|n| format!(",c{n}")).collect();
    let cases = [
        ("user,name\na,An\nb,\"Bo\nc,Cy\n".to_owned(), "line 3: a quote opens a cell"),
        ("user,name\na,\"An\nb,Bo\nc,\"Cy\"\n".to_owned(), "line 2: a quote opens a cell"),
        ("user,name\na,\"An".to_owned(), "line 2: a quote opens a cell"),
        (numbered(0..5000).replace("u7,", "\"u7,"), "line 9: the row is longer than the limit"),
        ("Title\nuser,Email,e-mail\n".to_owned(), "line 2: columns 2 and 3 are both `email`"),
        ("user,apns\na,1\nuser,fcm\nb,2\n".to_owned(), "line 3: this is a second header"),
        (format!("user{wide}\n"), "line 1: there are more columns than the limit of 256"),
        (format!("user,{}\n", "n".repeat(129)), "line 1: the name of column 2 is longer"),
        ("u\0s\0e\0r\0\n\0".to_owned(), "line 1: the text is not UTF-8"),
        ("PK\x03\x04".to_owned(), "this is a workbook"),
        (" \n".to_owned(), "the audience is empty"),
        (
            "Title\nID;Token\n1;a\n".to_owned(),
            "line 2: no column holds a user or an address: found ID, Token; \
             expected at least one of user, apns, fcm, wns, webpush, sns, sms, email",
        ),
    ];
    for (text, cause) in cases {
        assert_broken(piped(text), cause);
    }
    assert_broken(piped("an@example.com,+84901234567,An\n"), "found (a value), (a value), An;");
}

#[test]
fn a_row_may_be_as_long_as_the_limit_and_no_longer() {
    for ending in ["", "\n", "\r\nb\n"] {
        let table = |length| piped(format!("user\n{}{ending}", "a".repeat(length)));
        assert_eq!(people(table(LONGEST_ROW))[0].0.user.as_ref().unwrap().len(), LONGEST_ROW);
        assert_broken(
            table(LONGEST_ROW + 1),
            "line 2: the row is longer than the limit of 256 KiB",
        );
    }
    assert_broken(super::super::files::read_stream(std::io::repeat(b'a'), None), "256 KiB");
}

#[test]
fn a_synonym_stands_in_only_for_a_missing_column() {
    for header in ["user_id,apns,phone", "UserID,apns,Mobile", "User ID,apns,sms"] {
        let table = SAMPLE.replacen("user,apns,sms", header, 1);
        assert_eq!(people(piped(table.repeat(2))), [sample(), sample()].concat(), "{header}");
    }
    assert_outline(piped(r#"{"userId": 7}"#), &["line 1 7"]);
    let [(to, vars)] = &people(piped("user_id,user,phone,mobile\n1,2,3,4\n"))[..] else { panic!() };
    assert_eq!((to.user.as_deref(), to.sms.as_deref()), (Some("2"), Some("4")));
    assert_eq!(*vars, [("user_id".into(), "1".into()), ("phone".into(), "3".into())]);
}
