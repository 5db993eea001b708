use bellwire_harness::Moto;

use super::*;
use crate::audience::s3::PART;

#[test]
fn objects_are_read_in_name_order_as_they_were_listed() {
    let moto = Moto::start();
    let read = |location: &str| open(location.parse().unwrap(), options(moto.environment()));

    let large = numbered(0..25_000);
    assert!(large.len() as u64 > PART);
    moto.put("lists", "spring/part-00.csv", &*large);
    for n in (1..30).rev() {
        let content = gzip(numbered(24_999 + n..25_000 + n));
        moto.put("lists", &format!("spring/part-{n:02}.csv.gz"), content);
    }
    for other in ["spring/_SUCCESS", "spring/.tmp/part-00.csv", "spring-old/a b+é.csv"] {
        moto.put("lists", other, "user\nother\n");
    }
    moto.put("lists", "spring/", "");

    let audience = read("s3://lists/spring").unwrap();
    let progress = audience.progress();
    assert!(people(Ok(audience)) == people(piped(numbered(0..25_029))));
    assert_eq!(Some(progress.done()), progress.total());
    assert_eq!(outline(read("s3://lists/spring/part-01.csv.gz")), ["part-01.csv.gz:2 u25000"]);
    assert_eq!(outline(read("s3://lists/spring-old/")), ["a b+é.csv:2 other"]);
    assert_broken(read("s3://lists/autumn"), "s3://lists/autumn holds no files");
    assert_broken(read("s3://lost"), "NoSuchBucket");

    // Were the last object fetched this far ahead, the change would go unnoticed.
    let audience = read("s3://lists/spring/");
    moto.put("lists", "spring/part-29.csv.gz", gzip(numbered(0..1)));
    let message = assert_broken(audience, "the object was replaced or removed");
    assert!(message.starts_with("part-29.csv.gz:1"), "{message}");
}

#[test]
fn without_credentials_nobody_is_asked_for_any() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let environment = [("AWS_ENDPOINT_URL", &*url), ("AWS_METADATA_ENDPOINT", &*url)];
    assert_broken(open("s3://lists".parse().unwrap(), options(environment)), "AWS_ACCESS_KEY_ID");
    assert!(listener.accept().is_err());
}
