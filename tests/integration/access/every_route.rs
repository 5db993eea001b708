//! Every route, called with no key, a wrong key and another service's key.

use std::{fs, path::Path};

use crate::campaigns::kit::*;

scenario!(keeps_strangers_out);

/// All that the document may list without a key. The last four check a signature or a token.
const OPEN: [&str; 7] = [
    "GET /healthz",
    "GET /readyz",
    "GET /metrics",
    "POST /callbacks/{provider}",
    "POST /reports",
    "GET /unsubscribe/{token}",
    "POST /unsubscribe/{token}",
];

/// The paths that start so are 403 for a service with no further rights.
const FORBIDDEN: [&str; 13] = [
    "/v1/actions",
    "/v1/audits",
    "/v1/dead",
    "/v1/lag",
    "/v1/pauses",
    "/v1/providers",
    "/v1/rebuilds",
    "/v1/replays",
    "/v1/requeues",
    "/v1/contacts",
    "/v1/users/{user}/contacts",
    "/v1/notifications",
    "/v1/cancellations",
];

/// It marks what belongs to `marketing` and is named in no call.
const HIDDEN: &str = "hidden";

/// The path with the names of what `marketing` has.
fn filled(path: &str) -> String {
    let segments = path.split('/').map(|segment| match segment {
        "{service}" => "marketing",
        "{id}" => "n1",
        "{user}" => "u1",
        "{kind}" => "service",
        "{name}" if path.starts_with("/v1/pauses") => "marketing",
        "{name}" => "sale",
        "{provider}" => "ios",
        _ if segment.starts_with('{') => "0",
        _ => segment,
    });
    segments.collect::<Vec<_>>().join("/")
}

/// A body that would do harm, for a route that would refuse an empty one.
fn harmful(route: &str) -> Option<Value> {
    Some(match route {
        "POST /v1/notifications" => Request::promotion(9).0,
        "POST /v1/cancellations" => json!({"service": "marketing", "all": true}),
        "POST /v1/contacts" => json!({"user": "u1", "fcm": ["other"]}),
        "PUT /v1/campaigns/{name}" => json!({"category": "promotion", "content": {"body": "Hi"}}),
        "POST /v1/campaigns/{name}/pace" => json!({"rate": "1/h"}),
        "POST /v1/campaigns/{name}/test" => json!({"to": [{"apns": [token(9)]}]}),
        _ if route.ends_with("{user}/contacts") => json!({"fcm": ["other"]}),
        _ => return None,
    })
}

fn keeps_strangers_out(rig: &mut Rig) {
    let node = rig.serve();
    let (owner, stranger) =
        (node.with_key(rig.key_of("marketing")), node.with_key(rig.key_of("orders")));
    let contacts = "/v1/users/u1/contacts";
    node.call("PUT", contacts).json(json!({"fcm": [HIDDEN]})).reply().expect(204);
    owner.send(Request::promotion(0).with("id", HIDDEN).with("to.user", "u1"));
    owner.await_status("marketing", HIDDEN, Status::Accepted);
    for name in ["sale", HIDDEN] {
        create(&node, name, &people(2..4), &[]);
    }
    node.call("PUT", "/v1/pauses/service/marketing").reply().expect(200);
    owner.send(Request::promotion(1));
    for path in ["/v1/receipts", "/v1/campaigns"] {
        eventually("the owner to see its own", || owner.get(path).text.contains(HIDDEN));
    }
    let state = || {
        let sale = view(&node, "sale");
        let lists = [contacts, "/v1/pauses"].map(|path| node.get(path).expect(200).text);
        format!("{lists:?} {:?}", (sale.state, sale.pace, sale.counts))
    };
    let before = state();

    let document: Value = node.anonymous().get("/openapi.json").expect(200).json();
    let paths = document["paths"].as_object().unwrap();
    let routed = routed_paths(&Path::new(env!("CARGO_MANIFEST_DIR")).join("api/src"));
    assert!(routed.iter().any(|it| it == "/v1/campaigns/{name}/fire"), "{routed:?}");
    routed.iter().for_each(|it| assert!(paths.contains_key(it), "/openapi.json lacks {it}"));

    for (path, described) in paths {
        for method in ["GET", "POST", "PUT", "PATCH", "DELETE"] {
            let route = format!("{method} {path}");
            let call = |client: &Client, query: &str| {
                let call = client.call(method, &(filled(path) + query));
                let body = harmful(&route).unwrap_or(json!({}));
                let reply = if method == "GET" { call } else { call.json(body) }.reply();
                assert!(!reply.text.contains(HIDDEN), "{route} shows {}", reply.text);
                reply.status
            };
            let keyless = call(&node.anonymous(), "");
            if described.get(method.to_lowercase()).is_none() {
                assert_eq!(keyless, 405, "/openapi.json lacks {route}");
            } else if OPEN.contains(&&*route) {
                assert!(keyless >= 400 || method == "GET", "{route} took an unsigned call");
            } else {
                let wrong = call(&node.with_key(&ADMIN_KEY.replace('0', "1")), "");
                assert_eq!([keyless, wrong], [401; 2], "{route}");
                judge_stranger(&route, path, call(&stranger, ""));
                if method == "GET" {
                    call(&stranger, "?service=marketing");
                }
            }
        }
    }

    assert_eq!(state(), before);
    node.call("DELETE", "/v1/pauses/service/marketing").reply().expect(200);
    campaign(&node, "fire sale");
    assert_eq!(ending(&node, "sale"), "done: 2 accepted");
    owner.await_status("marketing", "n1", Status::Accepted);
    rig.assert_accepted_once(0..4);
}

#[track_caller]
fn judge_stranger(route: &str, path: &str, status: u16) {
    let whole = ["DELETE /v1/users/{user}", "GET /v1/choices"];
    if whole.contains(&route) || FORBIDDEN.iter().any(|start| path.starts_with(start)) {
        assert_eq!(status, 403, "{route}");
    } else if route == "PUT /v1/campaigns/{name}" {
        assert_eq!(status, 409, "{route}");
    } else if path.starts_with("/v1/campaigns/{name}") || path.contains("{service}") {
        // A route that `harmful` does not know may refuse the body first.
        let unknown_body = status == 422 && harmful(route).is_none();
        assert!([403, 404].contains(&status) || unknown_body, "{route} gives {status}");
    }
}

/// The `/v1` paths in the router's source, since a router cannot list its own.
fn routed_paths(source: &Path) -> Vec<String> {
    if source.is_dir() {
        let entries = fs::read_dir(source).unwrap();
        return entries.flat_map(|entry| routed_paths(&entry.unwrap().path())).collect();
    } else if source.extension().is_none_or(|it| it != "rs") {
        return Vec::new();
    }
    let text = fs::read_to_string(source).unwrap();
    let paths = text.split(".route(").skip(1).filter_map(|rest| rest.split('"').nth(1));
    paths.filter(|path| path.starts_with("/v1")).map(str::to_owned).collect()
}
