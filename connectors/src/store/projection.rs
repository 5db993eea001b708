//! The store's behaviour, written once above the tables of either database.

use std::{ops::Range, sync::Arc, time::Duration};

use async_trait::async_trait;
use bellwire_schemas::{
    Digest, Report,
    contact::{Card, Edit},
};
use foldhash::HashSet;

use super::{
    MOST_OUTCOMES, MOST_PER_PAGE, Page, Store, StoreError,
    book::{Book, Shelf},
    layout::{Owner, Period, Place, Row},
    provider_ids::IdTable,
    settings::LONGEST_RETENTION,
};

pub const LONGEST_WRITE: Duration = Duration::from_secs(60);
pub const LONGEST_READ: Duration = Duration::from_secs(10);
const LONGEST_PER_CARD: Duration = Duration::from_millis(1);

#[async_trait]
pub trait Tables: IdTable + Send + Sync {
    async fn write(&self, reports: Arc<[Report]>, period: Period) -> anyhow::Result<()>;

    /// As [`Store::unrecord`].
    async fn remove(&self, reports: Arc<[Report]>, period: Period) -> anyhow::Result<()>;

    /// The owner's first `most` rows within `places`, in the order of its index. Among them may be
    /// repeats, and rows of another owner whose digest starts alike.
    async fn scan(
        &self,
        owner: Owner,
        places: Range<Place>,
        most: usize,
    ) -> anyhow::Result<Vec<Row>>;

    async fn ping(&self) -> anyhow::Result<()>;
}

pub struct Projection {
    pub tables: Arc<dyn Tables>,
    pub book: Arc<dyn Book>,
    pub retention: Duration,
}

#[async_trait]
impl Store for Projection {
    async fn record(&self, reports: Arc<[Report]>) -> Result<(), StoreError> {
        within(LONGEST_WRITE, self.tables.write(reports, Period::ending_now(self.retention))).await
    }

    async fn by_id(&self, service: &str, id: &str) -> Result<Vec<Report>, StoreError> {
        let places = Period::ending_now(self.retention).places();
        let scan = self.tables.scan(Owner::id(service, id), places, MOST_OUTCOMES);
        let mut rows = within(LONGEST_READ, scan).await?;
        rows.retain(|row| row.subject.service == service && row.subject.id == id);
        Ok(reports(rows))
    }

    async fn by_user(
        &self,
        user: &str,
        service: Option<&str>,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Page, StoreError> {
        let mut places = Period::ending_now(self.retention).places();
        if let Some(cursor) = cursor {
            places.end = places.end.min(read_cursor(cursor)?);
        }
        if places.is_empty() {
            return Ok(Page::default());
        }
        let limit = limit.clamp(1, MOST_PER_PAGE);
        let wanted = |row: &Row| {
            row.outcome.user.as_deref() == Some(user)
                && service.is_none_or(|service| row.subject.service == service)
        };
        within(LONGEST_READ, async {
            // Most notifications have a few outcomes; when these have more, ask again.
            let mut most = (limit + 1) * 4;
            loop {
                let rows = self.tables.scan(Owner::user(user), places.clone(), most).await?;
                if let Some(page) = page(rows, most, limit, wanted) {
                    return Ok(page);
                }
                most = MOST_OUTCOMES.min(most * 8);
            }
        })
        .await
    }

    async fn unrecord(&self, reports: Arc<[Report]>) -> Result<(), StoreError> {
        let period = Period::ending_now(LONGEST_RETENTION);
        within(LONGEST_WRITE, self.tables.remove(reports, period)).await
    }

    async fn erase_history(&self, user: &str) -> Result<(), StoreError> {
        // Rows outlast a retention that has been shortened.
        let period = Period::ending_now(LONGEST_RETENTION);
        let mut places = period.places();
        within(LONGEST_WRITE, async {
            loop {
                let scan = self.tables.scan(Owner::user(user), places.clone(), MOST_OUTCOMES);
                let mut rows = scan.await?;
                let cut = rows.get(MOST_OUTCOMES - 1).map(|row| row.place);
                rows.retain(|row| row.outcome.user.as_deref() == Some(user));
                // The scan may have stopped inside a notification, so the next one starts there.
                let again = i64::from(!rows.is_empty());
                self.tables.remove(reports(rows).into(), period).await?;
                let Some(cut) = cut else { return Ok(()) };
                places.end = Place(cut.0 + again);
            }
        })
        .await
    }

    async fn cards(&self, shelf: Shelf, keys: Vec<Digest>) -> Result<Vec<Card>, StoreError> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let limit = LONGEST_READ + LONGEST_PER_CARD * keys.len() as u32;
        within(limit, self.book.cards(shelf, keys)).await
    }

    async fn edit(&self, shelf: Shelf, edits: Vec<(Digest, Edit)>) -> Result<(), StoreError> {
        if edits.is_empty() {
            return Ok(());
        }
        let limit = LONGEST_READ + LONGEST_PER_CARD * edits.len() as u32;
        within(limit, self.book.edit(shelf, edits)).await
    }

    async fn ping(&self) -> Result<(), StoreError> {
        within(LONGEST_READ, self.tables.ping()).await
    }
}

pub async fn within<T>(
    limit: Duration,
    work: impl Future<Output = anyhow::Result<T>>,
) -> Result<T, StoreError> {
    match tokio::time::timeout(limit, work).await {
        Ok(done) => done.map_err(|error| StoreError::Unavailable(format!("{error:#}"))),
        Err(_) => Err(StoreError::Unavailable(format!("no answer in {} s", limit.as_secs()))),
    }
}

/// Cuts a page from a scan for `most` rows, unless a longer scan is needed and allowed.
fn page(
    mut rows: Vec<Row>,
    most: usize,
    limit: usize,
    wanted: impl Fn(&Row) -> bool,
) -> Option<Page> {
    let mut places: Vec<_> = rows.iter().filter(|row| wanted(row)).map(|row| row.place).collect();
    places.dedup();
    let last = if places.len() > limit {
        Some(places[limit - 1])
    } else if rows.len() < most {
        None
    } else if most < MOST_OUTCOMES {
        return None;
    } else {
        // The scan may have stopped inside a notification. That one is left to the next page,
        // unless it alone fills a scan.
        let cut = rows[most - 1].place;
        Some(rows.iter().map(|row| row.place).rfind(|place| *place != cut).unwrap_or(cut))
    };
    rows.retain(|row| wanted(row) && last.is_none_or(|last| row.place >= last));
    Some(Page {
        reports: reports(rows),
        next: last.map(|place| hex::encode(place.0.to_be_bytes())),
    })
}

fn read_cursor(text: &str) -> Result<Place, StoreError> {
    let place = hex::FromHex::from_hex(text).ok().map(i64::from_be_bytes);
    place.filter(|place| *place >= 0).map(Place).ok_or(StoreError::BadCursor)
}

fn reports(rows: Vec<Row>) -> Vec<Report> {
    let mut seen = HashSet::default();
    let mut reports: Vec<Report> = Vec::new();
    for Row { place, subject, outcome } in rows {
        if !seen.insert((place, outcome.event_id(&subject))) {
            continue;
        }
        match reports.last_mut() {
            Some(report) if report.subject == subject => report.outcomes.push(outcome),
            _ => reports.push(Report { subject, outcomes: vec![outcome] }),
        }
    }
    reports
}
