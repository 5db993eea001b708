//! Streams an audience to the server. One thread reads, one encodes, and the runtime uploads.

use std::{
    convert::Infallible,
    sync::mpsc::{self as threads, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::Result;
use bellwire_connectors::audience::Audience;
use bellwire_schemas::{
    campaign::{CampaignSpec, CampaignView, Upload},
    internal,
};
use futures_util::{StreamExt, stream};
use indicatif::{HumanCount, ProgressBar};
use reqwest::{Body, Method, header::CONTENT_TYPE};
use serde::Serialize;
use tokio::sync::{mpsc, oneshot};

use super::Remote;
use crate::{commands::people, output::Output};

/// A query may think for longer than the server bears silence.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

pub async fn stage(
    remote: &Remote,
    spec: &CampaignSpec,
    open: impl FnOnce() -> Result<Audience> + Send + 'static,
    output: &Output,
) -> Result<CampaignView> {
    let bar = output.progress("{spinner} {msg}")?;
    let (uploads, to_encode) = threads::sync_channel(2);
    let (frames, mut to_send) = mpsc::channel(2);
    let (fault, mut source_fault) = oneshot::channel();
    let shown = bar.clone();
    thread::spawn(move || {
        if let Err(error) = open().and_then(|audience| read(audience, &uploads, &shown)) {
            // Said before the body ends, and so before the server answers. Nobody may be listening.
            let _ = fault.send(error);
        }
    });
    thread::spawn(move || encode(&to_encode, &frames));

    let frames =
        stream::iter([frame(spec)]).chain(stream::poll_fn(move |it| to_send.poll_recv(it)));
    let request = (remote.request(Method::PUT, None)?.query(&[("by", &remote.by)]))
        .header(CONTENT_TYPE, Upload::MEDIA_TYPE)
        .body(Body::wrap_stream(frames.map(Ok::<_, Infallible>)));
    let staged = remote.client.read_slowly(request).await;
    bar.finish_and_clear();
    staged.map_err(|refusal| source_fault.try_recv().unwrap_or(refusal))
}

/// Leaves out [`Upload::End`] if the source is broken, so that the server keeps nothing.
fn read(
    mut audience: Audience,
    uploads: &threads::SyncSender<Upload>,
    bar: &ProgressBar,
) -> Result<()> {
    let progress = people::follow(&audience, bar)?;
    let mut count = 0;
    while let Upload::Rows { rows, bad } = audience.next_upload()? {
        count += (rows.len() + bad.len()) as u64;
        // If the server has stopped taking them, its answer says why.
        if uploads.send(Upload::Rows { rows, bad }).is_err() {
            return Ok(());
        }
        bar.set_position(progress.done());
        bar.set_message(format!("{} rows", HumanCount(count)));
    }
    bar.set_position(progress.done());
    bar.set_message(format!("{} rows read; the server is sorting them", HumanCount(count)));
    let _ = uploads.send(Upload::End);
    Ok(())
}

fn encode(uploads: &threads::Receiver<Upload>, frames: &mpsc::Sender<Vec<u8>>) {
    loop {
        let upload = match uploads.recv_timeout(KEEP_ALIVE) {
            Ok(upload) => upload,
            Err(RecvTimeoutError::Timeout) => Upload::Rows { rows: Vec::new(), bad: Vec::new() },
            Err(RecvTimeoutError::Disconnected) => return,
        };
        if frames.blocking_send(frame(&upload)).is_err() {
            return;
        }
    }
}

fn frame(value: &impl Serialize) -> Vec<u8> {
    let bytes = internal::encode(value);
    [&(bytes.len() as u32).to_be_bytes()[..], &bytes].concat()
}
