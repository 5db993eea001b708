//! A campaign's recipients, as CSV that a spreadsheet can open and that can be staged again.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use axum::{body::Body, extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use bellwire_schemas::{Channel, Name, Reason, Status, campaign::ExportRow, spreadsheet};
use futures_util::stream;
use serde::Deserialize;
use tokio::sync::mpsc;
use utoipa::{IntoParams, ToSchema};

use super::find;
use crate::{
    Api,
    auth::Caller,
    params::{Path, Query},
    problem::Problem,
    settings::ContactRight,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Selection {
    status: Option<Status>,
    reason: Option<Reason>,
    #[serde(default)]
    #[param(inline)]
    format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Csv,
    Ndjson,
}

/// Stream a campaign's recipients, with where each address stands
#[utoipa::path(get, path = "/v1/campaigns/{name}/export", operation_id = "export_campaign",
    params(("name" = String, Path), Selection),
    responses((status = 200, description = "A row an address", content(
        (String = "text/csv"), (Object = "application/x-ndjson"),
    ))),
)]
pub async fn export(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Path(name): Path<String>,
    Query(selection): Query<Selection>,
) -> Result<impl IntoResponse, Problem> {
    let (campaign, seats) = (find(&api, &caller, &name, None).await?, caller.seats(&api)?);
    let report = campaign.view()?.audience.unwrap_or_default();
    if report.from_contacts > 0 {
        // Or staging a list of user ids would be a way to read the book.
        caller.check_right(ContactRight::Read)?;
    }
    let variables = report.variables.into_keys();
    let variables = variables.filter(|name| !fixed_columns().any(|it| it == name)).collect();
    let media_type = match selection.format {
        Format::Csv => "text/csv; charset=utf-8",
        Format::Ndjson => "application/x-ndjson",
    };
    let (sheet, mut found) = (Sheet { selection, variables }, campaign.export());

    // A task, so that a caller who stops reading loses the seats and the thread behind them.
    let (sink, mut pieces) = mpsc::channel(2);
    let writing = tokio::spawn(async move {
        let _seats = seats;
        let send = |piece| sink.send_timeout(piece, api.limits.idle_timeout);
        send(sheet.header()?).await?;
        while let Some(rows) = found.recv().await {
            send(sheet.lines(&rows?)?).await?;
        }
        anyhow::Ok(())
    });
    // An error breaks the answer off, so that it does not look complete.
    let ending = stream::once(async move {
        let written = writing.await.unwrap_or_else(|error| Err(anyhow!(error)));
        written.inspect_err(|error| tracing::warn!("an export ended early: {error:#}"))?;
        anyhow::Ok(Vec::new())
    });
    let pieces = stream::poll_fn(move |context| pieces.poll_recv(context).map(|it| it.map(Ok)));
    Ok(([(CONTENT_TYPE, media_type)], Body::from_stream(stream::StreamExt::chain(pieces, ending))))
}

fn fixed_columns<'a>() -> impl Iterator<Item = &'a str> {
    let addresses = Channel::ALL.map(Channel::as_str);
    ["user", "status", "reason"].into_iter().chain(addresses).chain(["locale", "time_zone"])
}

struct Sheet {
    selection: Selection,
    variables: Vec<Name>,
}

impl Sheet {
    fn header(&self) -> Result<Vec<u8>> {
        let names = fixed_columns().chain(self.variables.iter().map(Name::as_str));
        csv_lines((self.selection.format == Format::Csv).then_some(names))
    }

    fn lines(&self, rows: &[ExportRow]) -> Result<Vec<u8>> {
        let Selection { status, reason, format } = self.selection;
        let rows = rows.iter().filter(|row| {
            status.is_none_or(|it| row.status == it) && (reason.is_none() || row.reason == reason)
        });
        if format == Format::Csv {
            return csv_lines(rows.map(|row| self.cells(row)));
        }
        let mut lines = Vec::new();
        for row in rows {
            serde_json::to_writer(&mut lines, row)?;
            lines.push(b'\n');
        }
        Ok(lines)
    }

    /// In the order of the header.
    fn cells<'a>(&'a self, row: &'a ExportRow) -> impl Iterator<Item = &'a str> {
        let address = |channel| row.address.as_deref().filter(|_| row.channel == Some(channel));
        [row.user.as_deref(), Some(row.status.as_str()), row.reason.map(Reason::as_str)]
            .into_iter()
            .chain(Channel::ALL.map(address))
            .chain([row.locale.as_deref(), row.time_zone.as_deref()])
            .chain(self.variables.iter().map(|name| row.vars.get(name).map(String::as_str)))
            .map(Option::unwrap_or_default)
    }
}

fn csv_lines<'a>(rows: impl IntoIterator<Item: Iterator<Item = &'a str>>) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for mut cells in rows {
        cells.try_for_each(|cell| writer.write_field(&*spreadsheet::guard(cell)))?;
        writer.write_record(None::<&[u8]>)?;
    }
    Ok(writer.into_inner()?)
}
