//! Nodes under a memory cap.

pub use crate::support::*;

pub const MIB: usize = 1 << 20;
/// What a process may take beyond what it had once it was ready.
pub const HEADROOM: u64 = 256 << 20;

pub fn serve_capped(rig: &Rig, headroom: u64) -> Node {
    let (name, value) = Process::CAPPABLE;
    let node = rig.node("a").env(name, value).start();
    node.process.cap_memory(headroom);
    node
}

/// The request as text, with `arrays` nested in one variable. It is two levels deeper in all.
pub fn nested(request: Request, arrays: usize) -> String {
    let deep = "[".repeat(arrays) + &"]".repeat(arrays);
    request.with("vars.deep", "DEEP").0.to_string().replace("\"DEEP\"", &deep)
}

#[track_caller]
pub fn assert_refused(reply: Reply, status: u16, cause: &str) {
    assert!(reply.status == status && reply.text.contains(cause), "not `{cause}`: {reply:?}");
}

/// The node still sends, and has sent nothing else since the sandbox was last reset.
#[track_caller]
pub fn assert_sends_only_what_follows(rig: &Rig, node: &Node) {
    assert_eq!(story_of(node, Request::order(9999), 1), ["accepted"]);
    rig.assert_accepted_once([9999]);
}
