//! Categories that try push and then SMS, and people who have both.

use crate::support::*;

pub fn push_then_sms(rig: &mut Rig) -> &mut Rig {
    rig.configure(&rig.sandbox.twilio().toml("texts"))
        .set("categories.order_update.channels", vec!["push", "sms"])
        .set("categories.login_code.channels", vec!["push", "sms"])
}

pub fn dead_token(number: u64) -> String {
    format!("dead{number:060}")
}

/// The request's final receipts, each as `channel status`, once it has this many.
#[track_caller]
pub fn endings(node: &Node, id: &str, count: usize) -> Vec<String> {
    let receipts = node.await_receipts(|all| all.of(id).settled() >= count).of(id);
    let settled = receipts.iter().filter(|it| !it.status.is_pending());
    settled.map(|it| format!("{} {}", it.channel.unwrap(), it.status)).collect()
}
