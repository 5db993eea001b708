//! Templates word each person's message, and a missing variable rejects that message alone.

use super::kit::*;

scenario!(word_requests);
scenario!(word_campaigns);
scenario!(a_bad_record_is_rejected_and_keeps_its_id on kafka);
scenario!(are_checked_and_previewed on embedded);

fn shipped(number: u64, vars: Value) -> Request {
    Request::order(number)
        .with("content", json!({}))
        .with("template", "order_shipped")
        .with("vars", vars)
}

fn word_requests(rig: &mut Rig) {
    let node = use_example_templates(rig).serve();
    let vars = json!({"name": "An", "order": 1042});
    let literal = Request::order(2).with("content.body", "{{ name }}");
    let inline = Request::order(3).with("content.body", "Hi {{ name }}").with("vars", &vars);
    node.send([
        shipped(0, vars.clone()),
        shipped(1, vars).with("to.locale", "vi-VN"),
        literal,
        inline,
    ]);
    node.await_settled(4);
    let expected = [
        "Order 1042 has shipped / Hello An, your order is on its way.",
        "Đơn hàng 1042 đã được gửi / Chào An, đơn hàng của bạn đang được giao.",
        "Hello / {{ name }}",
        "Hello / Hi An",
    ];
    assert_eq!((0..4).flat_map(|n| alerts(rig, n)).collect::<Vec<_>>(), expected);

    let refused = |request| {
        node.post("/v1/notifications", request).expect(422).json::<Value>()["field"].take()
    };
    assert_eq!(refused(shipped(4, json!({"order": 1}))), "vars.name");
    let deep = format!("{{{{ a{} }}}}", "+a".repeat(20_000));
    assert_eq!(
        refused(Request::order(4).with("content.body", deep).with("vars", json!({"a": 1}))),
        "content"
    );
    assert_eq!(refused(shipped(4, json!({})).with("template", "other")), "template");
}

fn word_campaigns(rig: &mut Rig) {
    let node = rig.serve();
    let rows = ["An", "", "{{ 7*7 }}"]
        .iter()
        .zip(0..)
        .map(|(name, n)| format!("u{n},{},{name}\n", token(n)));
    let mut command = node.command(&[
        "campaign",
        "create",
        "hi",
        "--title",
        "Hi {{ first_name }}",
        "--body",
        "{{ cut }} off",
    ]);
    command.args([
        "--service",
        "marketing",
        "--category",
        "promotion",
        "--var",
        "cut=20%",
        "--audience",
        "-",
    ]);
    let report =
        run(&mut command, &("user,apns,First Name\n".to_owned() + &rows.collect::<String>()))
            .success();
    assert!(report.contains("1 people will be rejected: vars.first_name"), "{report}");

    campaign(&node, &format!("test hi --apns {} --var first_name=Tester", token(9)));
    campaign(&node, "fire hi");
    assert_eq!(ending(&node, "hi"), "done: 2 accepted, 1 rejected");
    let receipts = node.await_settled(4);
    let rejected = receipts.iter().find(|it| it.status == Status::Rejected).unwrap();
    assert_eq!(
        (rejected.reason, rejected.detail.as_deref()),
        (Some(Reason::MissingVariable), Some("vars.first_name"))
    );
    let shown: Vec<_> = [0, 1, 2, 9].into_iter().flat_map(|n| alerts(rig, n)).collect();
    assert_eq!(shown, ["Hi An / 20% off", "Hi {{ 7*7 }} / 20% off", "Hi Tester / 20% off"]);
}

fn a_bad_record_is_rejected_and_keeps_its_id(rig: &mut Rig) {
    let node = use_example_templates(rig).serve();
    send_avro(
        rig,
        &[],
        &[shipped(0, json!({"order": "7"})), shipped(0, json!({"order": "7", "name": "An"}))],
    );
    assert_eq!(node.await_settled(2).summary(), "1 accepted, 1 rejected missing_variable");
}

fn are_checked_and_previewed(rig: &mut Rig) {
    let cli = |rig: &Rig, words: &str| {
        run(
            rig.command(&words.split(' ').collect::<Vec<_>>())
                .arg("--config")
                .arg(rig.write_config("a")),
            "",
        )
    };
    let preview = "preview order_shipped --channel email --var name=<An> --var order=7";
    let shown = cli(use_example_templates(rig), preview).success();
    assert!(shown.contains("<body><p>Hello &lt;An&gt;, order <b>7</b>"), "{shown}");
    assert!(cli(rig, "preview order_shipped").failure().contains("vars.order"));

    let folder = rig.folder().join("broken");
    std::fs::create_dir_all(folder.join("t")).unwrap();
    std::fs::write(folder.join("t/body.txt"), "\u{feff}Hello\r\n{{ name").unwrap();
    rig.set("server.templates_dir", folder.to_str().unwrap());
    assert!(cli(rig, "check").failure().contains("t/body.txt: line 2"));

    std::fs::write(folder.join("t/body.txt"), "Hello").unwrap();
    let node = rig.serve();
    std::fs::create_dir(folder.join("new")).unwrap();
    std::fs::write(folder.join("new/body.txt"), "Added while running").unwrap();
    let request = Request::order(0).with("template", "new");
    eventually("the new template", || node.post("/v1/notifications", &request).status == 202);
    node.await_settled(1);
    assert_eq!(alerts(rig, 0), ["Hello / Added while running"]);
}
