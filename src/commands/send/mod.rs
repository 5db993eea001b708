mod batches;
mod input;
mod wait;

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    process::ExitCode,
    time::{Instant, UNIX_EPOCH},
};

use anyhow::{Context, Error, Result, anyhow};
use bellwire_schemas::{Millis, Span};
use reqwest::{Method, Response, header::DATE};
use serde_json::json;

use self::{batches::Batches, input::Item, wait::Awaited};
use crate::{
    client::{Client, Connection, Problem},
    output::Output,
};

/// Send the requests in a file: a JSON object, an array, or one object after another
#[derive(clap::Args)]
pub struct Send {
    /// The file, or - for standard input
    file: PathBuf,
    /// Print each final status. Exits with 3 if any was not sent, and 4 if time ran out
    #[arg(long)]
    wait: bool,
    /// How long to wait, once all are accepted
    #[arg(long, value_name = "SPAN", default_value = "60s", requires = "wait")]
    timeout: Span,
    #[command(flatten)]
    connection: Connection,
}

impl Send {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let client = self.connection.open()?;
        let (name, mut batches) = open(&self.file)?;
        let mut awaited = if self.wait { Some(Awaited::new(&client).await?) } else { None };
        let mut accepted = 0;
        let sending = async {
            while let Some(batch) = batches.next().await.with_context(|| name.clone())? {
                let since = post(&client, &batch).await.map_err(|it| blame(it, &name, &batch))?;
                accepted += batch.len();
                if let Some(awaited) = &mut awaited {
                    batch.iter().try_for_each(|item| awaited.add(item, since))?;
                }
            }
            anyhow::Ok(())
        };
        sending.await.map_err(|error| match accepted {
            0 => anyhow!("{error:#}. No request was accepted"),
            _ => anyhow!(
                "{error:#}. The first {accepted} were accepted, and would be dropped as repeats \
                 if sent again"
            ),
        })?;

        let line = format!("{accepted} accepted for sending");
        output.show(&json!({ "accepted": accepted }), [line])?;
        match awaited {
            Some(awaited) => awaited.report(&client, self.timeout.0, output).await,
            None => Ok(ExitCode::SUCCESS),
        }
    }
}

fn open(path: &Path) -> Result<(String, Batches)> {
    if path == Path::new("-") {
        return Ok(("standard input".into(), Batches::new(io::stdin())));
    }
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok((path.display().to_string(), Batches::new(file)))
}

/// Returns a time on the server's clock from shortly before it took the batch.
async fn post(client: &Client, batch: &[Item]) -> Result<Millis> {
    let requests: Vec<_> = batch.iter().map(|item| &item.json).collect();
    let started = Instant::now();
    let request = client.request(Method::POST, &["notifications"])?.json(&requests);
    let answered_at = server_time(&client.call(request).await?).unwrap_or_default();
    // The second allows for the clocks of the other nodes.
    Ok(Millis(answered_at.0 - started.elapsed().as_millis() as i64 - 1000))
}

fn server_time(response: &Response) -> Option<Millis> {
    let date = httpdate::parse_http_date(response.headers().get(DATE)?.to_str().ok()?).ok()?;
    Some(Millis(0) + date.duration_since(UNIX_EPOCH).ok()?)
}

/// The server counts within the batch, which the user never saw.
fn blame(error: Error, file: &str, batch: &[Item]) -> Error {
    let Some(Problem { index: Some(index), detail, .. }) = error.downcast_ref() else {
        return error;
    };
    let Some(item) = batch.get(*index) else { return error };
    let detail = detail.strip_prefix(&format!("request {index}: ")).unwrap_or(detail);
    let detail = detail.rsplit_once(" at line ").map_or(detail, |(cause, _)| cause);
    anyhow!("{file}, {item}: {detail}")
}
