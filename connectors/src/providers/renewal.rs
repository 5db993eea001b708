//! Keeps a credential that has to be fetched, and fetches the next while it is still good.

use std::{
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use bellwire_schemas::{Fault, Millis, Reason, Verdict};
use tokio::{task::JoinSet, time::timeout};

use super::{backoff::Backoff, bearer::Bearer, retry};

/// Keeps a credential that is born expired from being fetched again and again.
const LEAST_LIFE: Duration = Duration::from_secs(1);
/// The least time between two renewals that refusals force.
pub const TRIAL: Duration = Duration::from_mins(1);

/// Where credentials come from.
pub trait Issuer: Send + Sync + 'static {
    type Credential: Send + Sync + 'static;

    /// What errors call it.
    const NAME: &str;
    /// Also the life of a credential that does not state one.
    const LONGEST_LIFE: Duration;

    /// A new credential, and when it expires.
    fn issue(
        &self,
    ) -> impl Future<Output = Result<(Self::Credential, Option<Millis>), Fault>> + Send;

    fn unreachable(cause: &str) -> Fault {
        Fault::new(Reason::ProviderUnreachable, &format!("{}: {cause}", Self::NAME))
    }
}

/// Sends wait only for the first credential, and for one that replaces a refused one.
pub struct Renewal<I: Issuer> {
    issuer: Arc<I>,
    timeout: Duration,
    current: Option<Held<I::Credential>>,
    /// Holds at most one.
    fetch: JoinSet<Result<Issued<I::Credential>, Fault>>,
    backoff: Backoff,
}

struct Issued<Credential> {
    credential: Credential,
    at: Millis,
    expires_at: Option<Millis>,
}

struct Held<Credential> {
    bearer: Arc<Bearer<Credential>>,
    renew_at: Millis,
    good_until: Millis,
}

impl<I: Issuer> Renewal<I> {
    pub fn new(issuer: I, timeout: Duration) -> Self {
        let (issuer, backoff) = (Arc::new(issuer), Backoff::default());
        Self { issuer, timeout, current: None, fetch: JoinSet::new(), backoff }
    }

    /// The credential that `poll_ready` has just vouched for.
    pub fn current(&self) -> Result<Arc<Bearer<I::Credential>>, Verdict> {
        let bearer = self.current.as_ref().map(|held| held.bearer.clone());
        bearer.ok_or_else(|| retry(Reason::ProviderUnreachable, "there is no credential yet"))
    }

    pub fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Verdict>> {
        let now = Millis::now();
        loop {
            if self.lasts(|held| now < held.renew_at) {
                return Poll::Ready(Ok(()));
            }
            let otherwise = match self.fetch.poll_join_next(cx) {
                Poll::Ready(Some(fetched)) => {
                    match fetched.unwrap_or_else(|_| Err(I::unreachable("the fetch broke off"))) {
                        Ok(issued) => self.adopt(issued),
                        Err(fault) => self.backoff.fail(fault),
                    }
                    continue;
                }
                Poll::Ready(None) => match self.backoff.holding() {
                    Some(verdict) => Poll::Ready(Err(verdict)),
                    None => {
                        self.start_fetch();
                        continue;
                    }
                },
                Poll::Pending => Poll::Pending,
            };
            let still_good = self.lasts(|held| now < held.good_until);
            return if still_good { Poll::Ready(Ok(())) } else { otherwise };
        }
    }

    fn lasts(&self, long_enough: impl Fn(&Held<I::Credential>) -> bool) -> bool {
        self.current.as_ref().is_some_and(|held| long_enough(held) && !held.bearer.was_refused())
    }

    fn start_fetch(&mut self) {
        let (issuer, limit) = (self.issuer.clone(), self.timeout);
        self.fetch.spawn(async move {
            let issued = timeout(limit, issuer.issue()).await;
            let (credential, expires_at) = issued.map_err(|_| I::unreachable("timed out"))??;
            Ok(Issued { credential, at: Millis::now(), expires_at })
        });
    }

    fn adopt(&mut self, Issued { credential, at, expires_at }: Issued<I::Credential>) {
        let life = expires_at.map_or(I::LONGEST_LIFE, |time| time.since(at));
        let life = life.clamp(LEAST_LIFE, I::LONGEST_LIFE);
        let previous = self.current.as_ref().map(|held| &*held.bearer);
        let bearer = Bearer::succeeding(previous, credential, at, TRIAL);
        let (renew_at, good_until) = (at + life * 3 / 4, at + life * 59 / 60);
        self.current = Some(Held { bearer, renew_at, good_until });
        self.backoff = Backoff::default();
    }
}
