use bellwire_connectors::providers::Kind;
use bellwire_schemas::Rate;

use super::*;

const SERVER: &str = "[server]\nadmin_key = \"${KEY}\"\n";
const KEY: &str = "hunter2-hunter2-hunter2-hunter2-";
const IOS: &str = "[providers.ios]\nkind = \"apns\"\ntopic = \"com.example.app\"\n";

fn environment(name: &str) -> Option<String> {
    (name == "KEY").then(|| KEY.into())
}

/// `tables` starts on line 3.
fn parse(tables: &str) -> Result<Config> {
    Config::parse(Path::new("/etc/bw/b.toml"), &format!("{SERVER}{tables}"), &environment)
}

fn error(tables: &str) -> String {
    format!("{:#}", parse(tables).err().expect("an error"))
}

#[test]
fn a_provider_has_common_keys_and_its_own_with_paths_beside_the_file() {
    let keys = "rate = \"60/m\"\npartitions = 2\nkey_file = \"k.p8\"\nca_file = \"/ca.pem\"";
    let Settings { providers, data_dir, .. } = parse(&format!("{IOS}{keys}")).unwrap().pipeline;
    let ios = &providers["ios"];
    assert_eq!((ios.rate, ios.partitions), (Some(Rate::per_minute(60.0)), Some(2)));
    let Kind::Apns(apns) = &ios.kind else { panic!("{ios:?}") };
    assert_eq!(apns.key_file, Some("/etc/bw/k.p8".into()));
    assert_eq!(apns.ca_file, Some("/ca.pem".into()));
    assert_eq!(data_dir, Path::new("/etc/bw/bellwire-data"));
}

#[test]
fn a_service_has_a_key_and_limits_in_one_table() {
    let config = parse("[services.shop]\nkey = \"k\"\nweight = 3\nrate = \"5/s\"").unwrap();
    assert_eq!(config.api.services["shop"].key, Some(Secret::new("k")));
    let limits = config.pipeline.rules.service("shop");
    assert_eq!((limits.weight.get(), limits.rate), (3, Rate::per_second(5.0)));
    assert!(error("[services.shop]\nwieght = 3").contains("`weight`"));
}

#[test]
fn errors_name_the_file_the_line_and_the_key() {
    let cases = [
        ("lisen = \"x\"".into(), "line 3: server.lisen: unknown key"),
        ("listen = \"8470\"".into(), "line 3: server.listen: give a host and a port"),
        ("\n[kafak]".into(), "line 4: kafak: unknown key"),
        ("[kafka]\nprefix = \"a\"".into(), "line 3: kafka: missing field `brokers`"),
        (
            "[store]\nnodes = [\n\"a\",\n\"${NO}\"]".into(),
            "line 6: store.nodes: the environment variable NO",
        ),
        ("[categories.a]\nlane = \"fast\"".into(), "line 4: categories.a.lane: unknown variant"),
        ("[categories.a]\nlane = \"urgent\"".into(), "line 3: categories.a.services"),
        ("[categories.a]\n\nttl = \"99d\"".into(), "line 5: categories.a.ttl: at most"),
        ("[providers.a]\ntopic = \"t\"".into(), "line 3: providers.a: `kind` is missing"),
        ("[providers.a]\nkind = \"pigeon\"".into(), "line 4: providers.a.kind: unknown variant"),
        ("[providers.a]\nkind = \"fcm\"".into(), "line 3: providers.a: missing field `key_file`"),
        (format!("{IOS}tipoc = 1"), "line 6: providers.ios.tipoc: unknown key"),
        (format!("{IOS}rate = \"5\""), "line 6: providers.ios.rate: `5` is not a rate"),
        (format!("{IOS}timeout = 5"), "line 6: providers.ios.timeout: expected a string"),
        ("[services.a]\nweight = 2\nwieght = 3".into(), "line 5: services.a.wieght: unknown key"),
        (
            "[services.a]\nkey = \"k\"\nweight = 0".into(),
            "line 5: services.a.weight: invalid value",
        ),
        ("[services.a.daily_caps]\nfax = 1".into(), "line 4: services.a.daily_caps.fax: "),
        ("[services.\"a b\"]\nown_topics = true".into(), "line 4: services.a b.own_topics: the"),
        ("\n\nnot toml".into(), "line 5: "),
    ];
    for (tables, expected) in cases {
        let error = error(&tables);
        assert!(error.starts_with(&format!("/etc/bw/b.toml, {expected}")), "{error}");
    }
}

#[test]
fn errors_quote_no_secret() {
    let cases = [
        "[services]\nauth = \"hunter2\"".into(),
        "[services.auth]\nkey = hunter2".into(),
        "[services.auth]\nkey = \"hunter2".into(),
        "[services.auth]\nkey = \"a${hunter2\"".into(),
        "[store]\npassword = 22222".into(),
        "[categories.a]\nlane = \"${KEY}\"".into(),
        "[categories.a]\nchannels = [\"push\", \"x${KEY}\"]".into(),
        "[providers.a]\nkind = \"${KEY}\"".into(),
        format!("{IOS}endpoint = \"https://me:hunter2@host:port\""),
    ];
    for tables in cases {
        let error = error(&tables);
        assert!(!error.contains("hunter2") && !error.contains("22222"), "{error}");
    }
}

#[test]
fn only_a_braced_name_reads_the_environment() {
    let expand = |text| variables::expand(text, &environment).unwrap();
    assert_eq!(expand("a${KEY}b${KEY}"), format!("a{KEY}b{KEY}"));
    assert_eq!(expand("$KEY $ $$ {KEY} 5$"), "$KEY $ $$ {KEY} 5$");
    assert_eq!(expand("$${KEY}"), "${KEY}");
}

#[test]
fn the_admin_key_is_required() {
    let error = Config::parse(Path::new("b.toml"), "", &environment).err().unwrap();
    assert!(error.to_string().contains("server.admin_key is missing"), "{error}");
}

#[test]
fn a_file_from_notepad_reads_the_same() {
    let source = format!("\u{feff}[server]\r\nadmin_key = \"{KEY}\"\r\nlisten = \"[::1]:1\"\r\n");
    let utf16 = source.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [source.into_bytes(), utf16] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let config = Config::load(file.path()).unwrap();
        assert_eq!((config.api.admin_key.expose(), &*config.listen), (KEY, "[::1]:1"));
    }
}

#[test]
fn the_starter_loads_with_fresh_keys_and_so_do_its_commented_tables() {
    let load = |text: &str| Config::parse(Path::new("b.toml"), text, &environment).unwrap();
    let is_setting = |line: &&str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
    let uncommented: Vec<_> = (starter().lines())
        .map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line).to_owned())
        .collect();
    let (plain, full) = (load(&starter()), load(&uncommented.join("\n")));
    assert_ne!(plain.api.admin_key, full.api.admin_key);
    assert!(plain.pipeline.kafka.is_none() && plain.pipeline.providers.is_empty());
    assert!(full.pipeline.kafka.is_some() && full.pipeline.providers.contains_key("android"));
}
