//! Runs a script of this folder, which drives the console in headless Chromium.

use std::{path::Path, process::Command};

pub use crate::campaigns::kit::*;

#[track_caller]
pub fn browse(rig: &Rig, node: &Node, script: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/integration/console");
    let mut command = Command::new("node");
    command.arg(folder.join(script)).args([&node.url, ADMIN_KEY, rig.key_of("marketing")]);
    run(&mut command, "").success();
}
