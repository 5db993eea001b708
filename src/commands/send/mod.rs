mod batches;
mod input;
#[cfg(test)]
mod tests;
mod wait;

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    process::ExitCode,
    time::{Instant, UNIX_EPOCH},
};

use anyhow::{Context, Result, bail};
use bellwire_schemas::{Millis, Span};
use futures_util::FutureExt;
use reqwest::{Method, Response, header::DATE};
use serde_json::json;

use self::{batches::Batches, input::Item, wait::Awaited};
use crate::{
    client::{Client, Connection, Problem},
    output::Output,
};

const SAFE_TO_REPEAT: &str = "It is safe to send it all again, since repeats are dropped";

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
        let (name, batches) = open(&self.file)?;
        let mut awaited = if self.wait { Some(Awaited::new(&client).await?) } else { None };
        let accepted = send_all(&client, &name, batches, awaited.as_mut()).await?;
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

/// Returns how many were accepted. So does the text of an error.
async fn send_all(
    client: &Client,
    file: &str,
    mut batches: Batches,
    mut awaited: Option<&mut Awaited>,
) -> Result<usize> {
    let (mut accepted, mut next) = (0, batches.next().await);
    let fault = loop {
        let batch = match next {
            Ok(Some(batch)) => batch,
            Ok(None) => return Ok(accepted),
            Err(error) => break format!("{file}: {error:#}"),
        };
        let since;
        (since, next) = match tokio::try_join!(post(client, &batch), batches.next().map(Ok)) {
            Ok(both) => both,
            Err(error) => match error.downcast_ref::<Problem>() {
                Some(problem) if problem.status.is_client_error() => {
                    break blame(problem, file, &batch);
                }
                // The server may have taken any part of the batch.
                _ => bail!("{error:#}. Requests confirmed: {accepted}. {SAFE_TO_REPEAT}"),
            },
        };
        accepted += batch.len();
        if let Some(awaited) = &mut awaited {
            batch.iter().try_for_each(|item| awaited.add(item, since))?;
        }
    };
    match accepted {
        0 => bail!("{fault}. No request was accepted"),
        _ => bail!("{fault}. The first {accepted} were accepted. {SAFE_TO_REPEAT}"),
    }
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
fn blame(problem: &Problem, file: &str, batch: &[Item]) -> String {
    let Problem { index: Some(index), detail, .. } = problem else { return problem.to_string() };
    let Some(item) = batch.get(*index) else { return problem.to_string() };
    let detail = detail.strip_prefix(&format!("request {index}: ")).unwrap_or(detail);
    let detail = detail.rsplit_once(" at line ").map_or(detail, |(cause, _)| cause);
    format!("{file}, {item}: {detail}")
}
