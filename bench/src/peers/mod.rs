//! Other senders, measured on APNs against the same sandbox.

pub mod gorush;
pub mod h2load;
mod isolation;

use anyhow::Result;
use bellwire_sandbox::{Options, Sandbox};
use tempfile::TempDir;

/// The folder holds the sandbox's credentials, and is for the peer's files too.
fn sandbox(adjust: impl FnOnce(&mut Options)) -> Result<(TempDir, Sandbox)> {
    let folder = TempDir::with_prefix("bellwire-peer-")?;
    let mut options = Options { counting_only: true, ..Options::new(folder.path()) };
    adjust(&mut options);
    Ok((folder, Sandbox::start(options)?))
}
