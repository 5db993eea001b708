//! What the HTTP API may ask of the pipeline.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bellwire_connectors::{
    log::{Outgoing, Record},
    store::StoreError,
    telemetry::TRACEPARENT,
};
use bellwire_processors::{Arrival, LARGEST_REQUEST, admit, fold};
use bellwire_schemas::{
    Lane, Millis, Name, Notification, Origin, Reason, Receipt, Rejection, SendRequest, Status,
    Subject,
};
use tokio::{sync::mpsc, task::spawn_blocking};

use crate::{
    Metrics, Role, TailOptions,
    callbacks::ReportGate,
    contacts::erased,
    dependencies::{self, Dependency},
    operations::Surveys,
    plant::{Plant, uptime},
    recent::{Acceptance, Recent},
    runner::Readiness,
    tail,
};

/// The longest that a caller waits for the log.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum FrontError {
    #[error(transparent)]
    Rejected(#[from] Rejection),
    /// It does not apply to the thing as it stands.
    #[error("{0}")]
    Conflict(String),
    /// It is safe to ask again.
    #[error("{0}")]
    Unavailable(String),
}

impl From<anyhow::Error> for FrontError {
    fn from(error: anyhow::Error) -> Self {
        Self::Unavailable(format!("{error:#}"))
    }
}

impl From<StoreError> for FrontError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::BadCursor => Rejection::invalid("cursor", error).into(),
            StoreError::Unavailable(_) => Self::Unavailable(error.to_string()),
        }
    }
}

/// A request that the rules allow, ready for the log.
pub struct Checked(Outgoing, Acceptance);

impl Checked {
    /// Continues the caller's trace.
    pub fn traced(mut self, traceparent: Option<&str>) -> Self {
        self.0.record.headers.extend(traceparent.map(|it| (TRACEPARENT.into(), it.into())));
        self
    }
}

pub struct Front {
    pub(crate) plant: Arc<Plant>,
    stages: Vec<Readiness>,
    recent: Recent,
    pub(crate) reports: ReportGate,
    pub(crate) surveys: Surveys,
    /// Without it, none of this process's roles can work.
    needs_store: bool,
}

pub(crate) async fn from_log<T>(
    call: impl Future<Output = anyhow::Result<T>>,
) -> Result<T, FrontError> {
    let result = tokio::time::timeout(PATIENCE, call).await.unwrap_or_else(|late| Err(late.into()));
    result.map_err(|error| FrontError::Unavailable(format!("the log is unavailable: {error:#}")))
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, FrontError> + Send + 'static,
) -> Result<T, FrontError> {
    spawn_blocking(work).await.map_err(anyhow::Error::from)?
}

fn silent(dependency: Dependency) -> String {
    format!("the {} does not answer", dependency.name())
}

/// Of one request's text.
pub fn check_size(bytes: usize) -> Result<(), Rejection> {
    if bytes > LARGEST_REQUEST {
        let problem = format_args!("a request is at most {LARGEST_REQUEST} bytes");
        return Err(Rejection::new(Reason::PayloadTooLarge, "", problem));
    }
    Ok(())
}

impl Front {
    pub(crate) fn new(plant: Arc<Plant>, stages: Vec<Readiness>, roles: &[Role]) -> Self {
        for dependency in Dependency::ALL {
            plant.runtime.spawn(dependencies::watch(Arc::downgrade(&plant), dependency));
        }
        let needs_store = roles.iter().all(|role| *role == Role::Store);
        let recent = Recent::new(plant.settings.store.retention.0);
        let reports = ReportGate::new(&plant.settings.callbacks);
        Self { plant, stages, recent, reports, surveys: Surveys::default(), needs_store }
    }

    pub fn metrics(&self) -> &Metrics {
        &self.plant.metrics
    }

    pub fn lanes_of_categories(&self) -> BTreeMap<Name, Lane> {
        self.plant.rules().categories().iter().map(|(name, it)| (name.clone(), it.lane)).collect()
    }

    pub fn check(&self, request: SendRequest) -> Result<Checked, Rejection> {
        let value = serde_json::to_vec(&request).map_err(Rejection::unreadable)?;
        check_size(value.len())?;
        let topics = &self.plant.topics;
        let arrival =
            Arrival { origin: Origin::default(), at: Millis::now(), partitions: topics.partitions };
        let rules = self.plant.rules();
        let admitted = admit(request, &rules, arrival)?;
        admitted.try_wording(&rules)?;
        let subject = admitted.subject();
        let outgoing = Outgoing {
            topic: topics.send_topic(Some(&subject.service), subject.lane).clone(),
            partition: subject.home,
            record: Record::new(Some(admitted.person.key().into()), Some(value)),
        };
        Ok(Checked(outgoing, self.recent.acceptance(subject, admitted.person.user.clone())))
    }

    /// Hands the requests to the log on this thread. The future ends once all are durable. After an
    /// error some may be, and dedupe drops their repeats.
    pub fn submit(
        self: &Arc<Self>,
        requests: Vec<Checked>,
    ) -> impl Future<Output = Result<(), FrontError>> + Send + use<> {
        let (records, accepted): (_, Vec<_>) = requests.into_iter().map(|it| (it.0, it.1)).unzip();
        let (front, appended) = (self.clone(), self.plant.log.append(records));
        async move {
            from_log(appended).await?;
            for run in accepted.chunk_by(|one, next| one.lane == next.lane) {
                front.metrics().count_accepted(run[0].lane, run.len());
            }
            front.recent.remember(accepted);
            Ok(())
        }
    }

    pub async fn notification(
        &self,
        service: &str,
        id: &str,
    ) -> Result<Option<Notification>, FrontError> {
        let stored = erased::without(&self.plant, self.plant.store.by_id(service, id).await?);
        let found = fold::notification(stored).or_else(|| {
            self.recent.queued(service, id, &self.plant.mirror.suppressions.read(), Millis::now())
        });
        Ok(found.map(|found| self.with_cancellation(found)))
    }

    /// A waiting request gets its `cancelled` receipt when its turn comes, which may be far off.
    fn with_cancellation(&self, mut found: Notification) -> Notification {
        let Notification { service, id, category, taken_at, .. } = found.clone();
        let subject = Subject { service, id, category, taken_at, ..Subject::default() };
        if found.status.is_pending()
            && found.campaign.is_none()
            && self.plant.mirror.controls.read().is_cancelled(&subject)
        {
            (found.status, found.reason) = (Status::Cancelled, Some(Reason::Cancelled));
        }
        found
    }

    /// A page of notifications, newest first, and the cursor of the next.
    pub async fn history(
        &self,
        user: &str,
        service: Option<&str>,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<(Vec<Notification>, Option<String>), FrontError> {
        let page = self.plant.store.by_user(user, service, cursor, limit).await?;
        let found = fold::history(erased::without(&self.plant, page.reports));
        Ok((found.into_iter().map(|it| self.with_cancellation(it)).collect(), page.next))
    }

    /// Streams receipts from the log, until the receiver is dropped or the options say to end.
    pub fn receipts(
        &self,
        options: TailOptions,
    ) -> mpsc::Receiver<Result<Vec<Receipt>, FrontError>> {
        tail::start(self.plant.clone(), options)
    }

    /// The servers that did not answer when last asked, though sending goes on without them.
    pub fn degraded(&self) -> impl Iterator<Item = String> {
        let away = [Dependency::Store, Dependency::Registry].into_iter();
        away.filter(|it| self.metrics().is_away(*it)).map(silent)
    }

    /// What keeps this process from working; empty when it is ready.
    pub fn not_ready(&self) -> Vec<String> {
        let away = [
            (!self.plant.mirror.is_fresh(uptime())).then_some(Dependency::Log),
            Some(Dependency::Store).filter(|it| self.needs_store && self.metrics().is_away(*it)),
        ];
        let joining = self.stages.iter().filter(|stage| !stage.is_ready());
        let joining = joining.map(|stage| format!("{} is joining its group", stage.group));
        joining.chain(away.into_iter().flatten().map(silent)).collect()
    }
}
