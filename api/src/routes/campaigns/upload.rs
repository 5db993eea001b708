//! Creates a campaign from one streamed body: its spec, and then its audience.

use std::{collections::BTreeMap, io, pin::Pin, sync::Arc, time::Duration};

use axum::{
    Json,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
};
use bellwire_schemas::{
    BadRow, Name, Place, Reason, Rejection, Row,
    campaign::{CampaignSpec, CampaignView, Upload},
    internal, json,
};
use futures_util::{StreamExt, stream};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt},
    select,
    sync::mpsc,
    task::spawn_blocking,
    time::timeout,
};
use tokio_util::{io::StreamReader, sync::CancellationToken};

use super::file;
use crate::{
    Api,
    auth::{Caller, Signed},
    params::{Path, Query},
    problem::Problem,
};

const LONGEST_LINE: usize = 256 << 10;
/// Lines are parsed once there are this many, or as many bytes as the longest may have.
const LINES_AT_ONCE: usize = 2000;

/// Create a campaign and stage its audience
///
/// The body is NDJSON of any length. The first line is the spec, and each further line is a `to`
/// object, which may also hold `vars`. With the type `application/vnd.bellwire.file`, what follows
/// the first line is an audience file as it was saved: CSV or JSON, plain or gzip.
#[utoipa::path(put, path = "/v1/campaigns/{name}", operation_id = "create_campaign",
    params(("name" = String, Path), Signed),
    request_body(content(
        (CampaignSpec = "application/x-ndjson"), (String = "application/vnd.bellwire.file"),
    )),
    responses((status = 201, description = "Staged; see `audience`", body = CampaignView)),
)]
pub async fn create(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Path(name): Path<String>,
    Query(Signed { by }): Query<Signed>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<CampaignView>), Problem> {
    let (by, seats) = (caller.actor(by)?, caller.seats(&api)?);
    let is = |media_type: &str| headers.get(CONTENT_TYPE).is_some_and(|it| it == media_type);
    let (framed, is_file) = (is(Upload::MEDIA_TYPE), is(file::MEDIA_TYPE));
    // A file is read on a thread, which must not go on waiting for the body after this call.
    let over = CancellationToken::new();
    let _ends_the_body = over.clone().drop_guard();
    let mut incoming = Incoming::new(body, framed, api.limits.idle_timeout, over);
    let mut spec = incoming.spec().await?;
    spec.service = caller.acting_for(&spec.service)?;
    for (field, url) in [("webhook", &spec.webhook), ("health_url", &spec.health_url)] {
        url.as_deref().map_or(Ok(()), |url| caller.check_hook(field, url))?;
    }

    let (uploads, taken) = mpsc::channel(2);
    // A task, since staging tidies up after a caller who has left, and keeps its seats till then.
    let staging = tokio::spawn(async move {
        let _seats = seats;
        api.front.create_campaign(name.into(), spec, by, taken).await
    });
    let reading = async {
        match is_file {
            true => file::pass_on(incoming.bytes, &uploads).await,
            false => incoming.pass_on(&uploads).await,
        }
    };
    let read = select! {
        read = reading => read,
        () = uploads.closed() => Ok(()),
    };
    drop(uploads);
    let staged = staging.await.map_err(Problem::unavailable)?;
    read?;
    Ok((StatusCode::CREATED, Json(staged?)))
}

struct Incoming {
    bytes: Pin<Box<dyn AsyncBufRead + Send>>,
    framed: bool,
    lines_read: u64,
}

impl Incoming {
    fn new(body: Body, framed: bool, patience: Duration, over: CancellationToken) -> Self {
        let chunks = stream::unfold(body.into_data_stream(), move |mut chunks| async move {
            let chunk = match timeout(patience, chunks.next()).await {
                Ok(chunk) => chunk?.map_err(io::Error::other),
                Err(_) => {
                    Err(io::Error::new(io::ErrorKind::TimedOut, format!("silent for {patience:?}")))
                }
            };
            Some((chunk, chunks))
        });
        let chunks = chunks.take_until(over.cancelled_owned()).fuse();
        Self { bytes: Box::pin(StreamReader::new(chunks)), framed, lines_read: 0 }
    }

    async fn spec(&mut self) -> Result<CampaignSpec, Problem> {
        if self.framed {
            return Ok(decode(&self.frame().await?)?);
        }
        let mut line = Vec::new();
        self.line(&mut line).await?;
        json::read(&line).map_err(|rejection| {
            let problem = format!("{} (the first line is the campaign's spec)", rejection.problem);
            Rejection { problem, ..rejection }.into()
        })
    }

    /// Reads no faster than staging takes it.
    async fn pass_on(&mut self, uploads: &mpsc::Sender<Upload>) -> Result<(), Problem> {
        loop {
            let upload = self.upload().await?;
            let last = matches!(upload, Upload::End);
            if uploads.send(upload).await.is_err() || last {
                return Ok(());
            }
        }
    }

    async fn upload(&mut self) -> Result<Upload, Problem> {
        let parsing = if self.framed {
            let frame = self.frame().await?;
            spawn_blocking(move || decode(&frame))
        } else {
            let (first, mut text) = (self.lines_read + 1, Vec::new());
            for _ in 0..LINES_AT_ONCE {
                if text.len() >= LONGEST_LINE || !self.line(&mut text).await? {
                    break;
                }
            }
            spawn_blocking(move || {
                Ok(if text.is_empty() { Upload::End } else { rows(first, &text) })
            })
        };
        Ok(parsing.await.map_err(Problem::unavailable)??)
    }

    async fn frame(&mut self) -> Result<Vec<u8>, Problem> {
        let length = self.bytes.read_u32().await.map_err(broken)? as usize;
        if length > Upload::LARGEST_FRAME {
            return Err(too_large("a frame", Upload::LARGEST_FRAME));
        }
        let mut frame = vec![0; length];
        self.bytes.read_exact(&mut frame).await.map_err(broken)?;
        Ok(frame)
    }

    /// Appends a line, and says whether there was one.
    async fn line(&mut self, text: &mut Vec<u8>) -> Result<bool, Problem> {
        self.lines_read += 1;
        let mut bounded = (&mut self.bytes).take(LONGEST_LINE as u64 + 1);
        match bounded.read_until(b'\n', text).await.map_err(broken)? {
            length @ ..=LONGEST_LINE => Ok(length > 0),
            _ => Err(too_large(&format!("line {}: a line", self.lines_read), LONGEST_LINE)),
        }
    }
}

pub fn broken(error: io::Error) -> Problem {
    let detail = format!("the body broke off, and nothing was kept: {error}");
    match error.kind() {
        io::ErrorKind::TimedOut => Problem::new(StatusCode::REQUEST_TIMEOUT, detail),
        _ => Rejection::unreadable(detail).into(),
    }
}

fn too_large(what: &str, limit: usize) -> Problem {
    Rejection::new(Reason::PayloadTooLarge, "", format_args!("{what} is at most {limit} bytes"))
        .into()
}

fn decode<T: DeserializeOwned>(frame: &[u8]) -> Result<T, Rejection> {
    internal::decode(frame).map_err(|_| {
        Rejection::unreadable("a frame is unreadable; use a client of the server's own version")
    })
}

fn rows(first_line: u64, text: &[u8]) -> Upload {
    let (mut rows, mut bad) = (Vec::new(), Vec::new());
    for (line, json) in (first_line..).zip(text.split(|byte| *byte == b'\n')) {
        if json.trim_ascii().is_empty() {
            continue;
        }
        let place = Place { file: None, line };
        match row(place.clone(), json) {
            Ok(row) => rows.push(row),
            Err(Rejection { field, problem, .. }) => bad.push(BadRow { place, field, problem }),
        }
    }
    Upload::Rows { rows, bad }
}

fn row(place: Place, line: &[u8]) -> Result<Row, Rejection> {
    type Object = BTreeMap<Name, Box<RawValue>>;
    let mut fields: Object = json::read(line)?;
    let Some(given) = fields.remove("vars") else {
        return Ok(Row { place, to: json::read(line)?, vars: Vec::new() });
    };
    let given: Option<Object> = serde_json::from_str(given.get())
        .map_err(|_| Rejection::invalid("vars", "expected an object"))?;
    let vars = given.into_iter().flatten().filter_map(|(name, value)| {
        // What is not a string stays as it is written, so that a number keeps every digit.
        let text = serde_json::from_str(value.get()).unwrap_or_else(|_| Some(value.get().into()));
        Some((name, text?))
    });
    let to = json::read(&serde_json::to_vec(&fields).map_err(Rejection::unreadable)?)?;
    Ok(Row { place, to, vars: vars.collect() })
}
