//! What the contact scenarios share.

pub use crate::support::*;

/// The request, with no address.
pub fn by_user(request: Request) -> Request {
    let to = json!({"user": request.user()});
    request.with("to", to)
}

/// An order update with this id, to the user alone.
pub fn order_for(user: &str, id: &str) -> Request {
    Request::order(0).with("id", id).with("to", json!({"user": user}))
}

/// Gives the user `u7` the [`token`]`(7)`, and so on.
pub fn registrations(numbers: impl IntoIterator<Item = u64>) -> Vec<Value> {
    numbers.into_iter().map(|n| json!({"user": format!("u{n}"), "apns": [token(n)]})).collect()
}

#[track_caller]
pub fn update(client: &Client, method: &str, user: &str, body: Value) {
    client.call(method, &format!("/v1/users/{user}/contacts")).json(body).reply().expect(204);
}

/// The fields that have a value, or null if the book has nothing.
#[track_caller]
pub fn contacts(client: &Client, user: &str) -> Value {
    let reply = client.get(&format!("/v1/users/{user}/contacts"));
    if reply.status == 404 {
        return Value::Null;
    }
    let mut fields: serde_json::Map<_, _> = reply.expect(200).json();
    assert_eq!(fields.remove("user").unwrap(), user);
    fields.retain(|_, value| !value.is_null() && *value != json!([]));
    fields.into()
}

/// Runs `contacts import` on this text, and gives its report.
#[track_caller]
pub fn import(node: &Node, text: &str, options: &[&str]) -> Value {
    run(node.command(&["contacts", "import", "-", "--json"]).args(options), text).json().remove(0)
}

/// Stages a promotion, and gives the staging report.
#[track_caller]
pub fn stage(node: &Node, name: &str, audience: &str) -> Value {
    let mut command = node.command(&["campaign", "create", name, "--audience", "-", "--json"]);
    command.args(["--service", "marketing", "--category", "promotion", "--title", "Sale"]);
    run(&mut command, audience).json::<Value>().remove(0)["audience"].take()
}

/// Fires the campaign, and gives its receipts.
#[track_caller]
pub fn fire(node: &Node, name: &str, endings: usize) -> Receipts {
    node.cli(&["campaign", "fire", name]).success();
    node.await_receipts(|all| all.of(name).settled() >= endings).of(name)
}
