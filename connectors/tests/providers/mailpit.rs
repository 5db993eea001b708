//! Mail as others read it: Mailpit receives and decodes it, and dkimpy verifies its signature.

use std::{fs, net::TcpListener, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use bellwire_harness::{Process, test_variable, wait_for};
use bellwire_sandbox::Provider::Smtp;
use bellwire_schemas::{Message, Verdict};
use openssl::{pkey::PKey, rsa::Rsa};
use serde_json::{Value, json};

use crate::{account::*, rig::*};

struct Mailpit<'a> {
    account: Account<'a>,
    api: String,
    _process: Process,
}

impl<'a> Mailpit<'a> {
    /// `url` is the provider's, with `ADDRESS` for where Mailpit listens.
    fn start(rig: &'a Rig, url: &str, flags: &[&str]) -> Self {
        let server = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let certificate = rig.write("mailpit.pem", server.cert.pem());
        rig.write("mailpit.key", server.signing_key.serialize_pem());
        rig.write("passwords", "me:p@ss/1");
        // Mailpit does not say which port it got when asked for any.
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [smtp, api] = listeners.map(|listener| listener.local_addr().unwrap().to_string());
        let mut command = Command::new(test_variable("MAILPIT"));
        command.current_dir(rig.dir.path()).args(["--database", "mailpit.db"]);
        command.args(["--smtp", &smtp, "--listen", &api]);
        command.args(["--disable-version-check", "--smtp-disable-rdns"]).args(flags);
        let mut process = Process::spawn(&mut command, &rig.dir.path().join("mailpit"));
        wait_for("Mailpit to listen", || {
            assert_eq!(process.exit_status(), None, "{}{}", process.stdout(), process.stderr());
            [&smtp, &api].iter().all(|it| std::net::TcpStream::connect(it).is_ok()).then_some(())
        });
        let settings = json!({"url": url.replace("ADDRESS", &smtp), "ca_file": certificate,
            "from": "\"Cửa hàng, Inc.\" <hello@example.com>"});
        Self { account: rig.account(Smtp).with(settings), api, _process: process }
    }

    /// Sends to one address, and returns the provider's id.
    async fn send(&self, settings: Value, message: &Message) -> String {
        match self.account.with(settings).caller().send_all(message).await.remove(0) {
            Verdict::Accepted(acceptance) => acceptance.provider_id.unwrap().into(),
            verdict => panic!("{verdict:?}"),
        }
    }

    async fn get(&self, path: &str) -> String {
        let reply = http_client().get(format!("http://{}/api/v1/message/{path}", self.api)).send();
        reply.await.unwrap().error_for_status().unwrap().text().await.unwrap()
    }

    async fn decoded(&self, content: Value) -> Value {
        let id = self.send(json!({}), &self.account.message(content)).await;
        self.get(&id).await.parse().unwrap()
    }
}

#[tokio::test]
async fn text_html_and_headers_read_as_they_were_written() {
    let rig = Rig::start();
    let mailpit = Mailpit::start(&rig, "smtp://ADDRESS", &[]);
    let mail = mailpit
        .decoded(json!({
            "title": format!("{AWKWARD}\r\nBcc: other@example.org"),
            "body": format!("{AWKWARD}\n.\nend"),
            "html": "<a href=\"%unsubscribe_url%\">Đã</a>",
            "email": {"reply_to": "Help <help@example.com>", "headers": {"X-Tags": "orders"}},
        }))
        .await;
    assert_eq!(mail["Subject"], format!("{AWKWARD}  Bcc: other@example.org"));
    assert_eq!(mail["From"], json!({"Name": "Cửa hàng, Inc.", "Address": "hello@example.com"}));
    assert_eq!((&mail["To"][0]["Address"], &mail["Bcc"]), (&json!("n0@example.org"), &json!([])));
    assert_eq!(
        (&mail["ReplyTo"][0]["Address"], &mail["Tags"]),
        (&json!("help@example.com"), &json!(["orders"]))
    );
    assert_eq!(mail["Text"], format!("{AWKWARD}\r\n.\r\nend"));
    let unsubscribe = &mail["ListUnsubscribe"];
    assert_eq!(unsubscribe["Errors"], "");
    assert_eq!(mail["HTML"], format!("<a href={}>Đã</a>", unsubscribe["Links"][0]));

    for title in ["=?utf-8?b?aGk=?=".to_owned(), "đ😀".repeat(100), "x".repeat(2000)] {
        assert_eq!(mailpit.decoded(json!({"title": title})).await["Subject"], title);
    }
    assert_eq!(mailpit.decoded(json!({"body": "First\nSecond"})).await["Subject"], "First");
}

#[tokio::test]
async fn both_kinds_of_tls_carry_a_login() {
    let tls =
        ["--smtp-tls-cert=mailpit.pem", "--smtp-tls-key=mailpit.key", "--smtp-auth-file=passwords"];
    let cases = [
        ("smtps://me:p%40ss%2F1@ADDRESS", "--smtp-require-tls"),
        ("smtp://me:p%40ss%2F1@ADDRESS?tls=required", "--smtp-require-starttls"),
        (
            "smtp://me:p%40ss%2F1@ADDRESS/mail.example.com?tls=opportunistic",
            "--smtp-require-starttls",
        ),
    ];
    for (url, flag) in cases {
        let rig = Rig::start();
        let mailpit = Mailpit::start(&rig, url, &[&tls[..], &[flag]].concat());
        assert_eq!(mailpit.decoded(json!({"title": "t"})).await["Username"], "me");
        assert!(mailpit.account.settings().check().await.unwrap().contains("with TLS"));
    }
    let rig = Rig::start();
    let without_tls = Mailpit::start(&rig, "smtp://ADDRESS?tls=required", &[]);
    without_tls.account.assert_check_fails("STARTTLS is not supported").await;
}

fn dkimpy_accepts(rig: &Rig, mail: &str, record: &str) -> bool {
    let mut verifier = Command::new(test_variable("PYTHON"));
    let output = verifier.arg("tests/verify_dkim.py").arg(rig.write("mail.eml", mail));
    let output = output.args(["s1._domainkey.example.com.", record]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout == b"True\n"
}

#[tokio::test]
async fn the_signature_verifies_and_covers_the_unsubscribe_headers() {
    let rig = Rig::start();
    let mailpit = Mailpit::start(&rig, "smtp://ADDRESS", &[]);
    let (rsa, ed25519) = (Rsa::generate(2048).unwrap(), PKey::generate_ed25519().unwrap());
    let keys = [
        ("rsa", rsa.private_key_to_pem(), rsa.public_key_to_der()),
        ("ed25519", ed25519.private_key_to_pem_pkcs8(), ed25519.raw_public_key()),
    ];
    let contents = [
        json!({"title": "Long  and folded ".repeat(9), "body": ".a \n\n\n", "email": {"reply_to": "a@example.com"}}),
        json!({"title": AWKWARD, "body": AWKWARD, "html": "<p>%unsubscribe_url%</p>"}),
        json!({"body": ""}),
    ];
    for (kind, private, public) in keys {
        let key_file = rig.dir.path().join(kind);
        fs::write(&key_file, private.unwrap()).unwrap();
        let record = format!("v=DKIM1; k={kind}; p={}", BASE64_STANDARD.encode(public.unwrap()));
        let mut mail = String::new();
        for content in contents.clone() {
            let settings = json!({"dkim_key_file": key_file, "dkim_selector": "s1"});
            let id = mailpit.send(settings, &mailpit.account.message(content)).await;
            mail = mailpit.get(&format!("{id}/raw")).await;
            assert!(dkimpy_accepts(&rig, &mail, &record), "{mail}");
        }
        for signed in ["/unsubscribe/", "One-Click"] {
            assert!(!dkimpy_accepts(&rig, &mail.replace(signed, "other"), &record));
        }
    }
}
