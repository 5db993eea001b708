//! An audience that arrives as a file, which the command line's own reader takes apart.

use std::io;

use bellwire_schemas::{Rejection, campaign::Upload};
use bellwire_topology::read_audience;
use tokio::{io::AsyncRead, sync::mpsc, task::spawn_blocking};
use tokio_util::io::SyncIoBridge;

use super::upload::broken;
use crate::problem::Problem;

/// Of a body whose first line is the spec, and whose rest is the file as it was saved.
pub const MEDIA_TYPE: &str = "application/vnd.bellwire.file";

/// If this is dropped, nothing more reaches `uploads`, so a file that is cut off never looks whole.
pub async fn pass_on(
    bytes: impl AsyncRead + Send + Unpin + 'static,
    uploads: &mpsc::Sender<Upload>,
) -> Result<(), Problem> {
    let (bytes, (pieces, mut read)) = (SyncIoBridge::new(bytes), mpsc::channel(1));
    let reading = spawn_blocking(move || {
        let mut audience = read_audience(bytes, None)?;
        loop {
            let upload = audience.next_upload()?;
            let last = matches!(upload, Upload::End);
            if pieces.blocking_send(upload).is_err() || last {
                return anyhow::Ok(());
            }
        }
    });
    while let Some(upload) = read.recv().await {
        if uploads.send(upload).await.is_err() {
            return Ok(());
        }
    }
    reading.await.map_err(Problem::unavailable)?.map_err(|error| {
        let refusal = Rejection::invalid("audience", format_args!("{error:#}"));
        match error.downcast::<io::Error>() {
            Ok(error) if error.kind() == io::ErrorKind::TimedOut => broken(error),
            _ => refusal.into(),
        }
    })
}
