//! Campaigns: staging, commands, reports, and the conductor that sees each to its end.

mod chunk_writer;
pub(crate) mod chunks;
pub(crate) mod conductor;
mod export;
mod preview;
mod sorter;
mod staging;
mod view;

use std::{sync::Arc, time::Duration};

use bellwire_connectors::hooks;
use bellwire_processors::campaign::{self, Campaign, Refusal};
use bellwire_schemas::{
    Command, JsonObject, Millis, Name, Rejection, SendRequest, Span, To,
    campaign::{
        Act, Action, CampaignSpec, CampaignView, CurvePoint, ExportRow, Pace, Sample, Upload,
    },
};
use tokio::sync::mpsc;

use self::staging::Stager;
pub(crate) use self::view::totals;
use crate::{
    Front, FrontError,
    front::{blocking, from_log},
    mirror::Feed,
    plant::Plant,
};

/// Arming looks contacts up again if the audience is older than this.
const STALE_AUDIENCE: Duration = Duration::from_secs(3600);
const FURTHEST_START: Duration = Duration::from_secs(366 * 24 * 3600);
const MOST_TEST_RECIPIENTS: usize = 100;

#[derive(Clone, Copy, Debug, Default)]
pub struct ArmOptions {
    /// Refuse if a pace, a quota or a rule makes sending take longer.
    pub within: Option<Span>,
    /// Arm all the same.
    pub force: bool,
    /// Look contacts up again, however new the audience is.
    pub refresh: bool,
}

impl From<Refusal> for FrontError {
    fn from(refusal: Refusal) -> Self {
        Self::Conflict(refusal.to_string())
    }
}

/// Writes a command and reads through it. Gives the act if it took effect.
async fn command(
    plant: &Plant,
    campaign: u64,
    by: &str,
    action: Action,
) -> Result<Act, FrontError> {
    let act = Act { by: by.into(), at: Millis::now(), nonce: fastrand::u64(..) };
    plant.mirror.campaigns.read().check(campaign, &act, &action)?;
    from_log(plant.mirror.command(&Command::Campaign { campaign, act: act.clone(), action }))
        .await?;
    plant.mirror.refusal(act.nonce).map_or(Ok(act), |refusal| Err(refusal.into()))
}

/// One campaign, for a caller who has been found to have a right to it.
pub struct CampaignHandle {
    front: Arc<Front>,
    campaign: Arc<Campaign>,
    by: Name,
}

impl Front {
    /// Newest first.
    pub async fn campaigns(&self, service: Option<&str>) -> Result<Vec<CampaignView>, FrontError> {
        from_log(self.plant.mirror.catch_up(Feed::Commands)).await?;
        let mut all: Vec<_> = self.plant.mirror.campaigns.read().all().cloned().collect();
        all.retain(|campaign| service.is_none_or(|service| campaign.spec.service == service));
        all.sort_by_key(|campaign| std::cmp::Reverse(campaign.created.at));
        Ok(all.iter().map(|campaign| view::view(&self.plant, campaign)).collect())
    }

    /// As it stands after every command that any node has acknowledged. With `service`, other
    /// services' campaigns are not found. `by` goes on record with whatever is done to it.
    pub async fn campaign(
        self: &Arc<Self>,
        name: &str,
        service: Option<&str>,
        by: Name,
    ) -> Result<Option<CampaignHandle>, FrontError> {
        from_log(self.plant.mirror.catch_up(Feed::Commands)).await?;
        let found = self.plant.mirror.campaigns.read().named(name).cloned();
        let found =
            found.filter(|campaign| service.is_none_or(|service| campaign.spec.service == service));
        Ok(found.map(|campaign| CampaignHandle { front: self.clone(), campaign, by }))
    }

    /// Returns once the audience is staged. Unless `uploads` reaches [`Upload::End`], nothing is kept.
    pub async fn create_campaign(
        self: &Arc<Self>,
        name: Name,
        spec: CampaignSpec,
        by: Name,
        mut uploads: mpsc::Receiver<Upload>,
    ) -> Result<CampaignView, FrontError> {
        let plant = self.plant.clone();
        campaign::plan(&name, &spec, &plant.rules(), Millis::now())?;
        for (field, url) in [("webhook", &spec.webhook), ("health_url", &spec.health_url)] {
            if url.as_deref().is_some_and(|url| !hooks::is_callable(url)) {
                return Err(Rejection::invalid(field, "expected an http or https URL").into());
            }
        }
        if self
            .campaign(&name, None, by.clone())
            .await?
            .is_some_and(|it| it.campaign.spec.service != spec.service)
        {
            return Err(FrontError::Conflict("a campaign of that name exists".into()));
        }
        let id = fastrand::u64(..);
        command(&plant, id, &by, Action::Create { name, spec: spec.into() }).await?;

        // It goes on if the caller does not wait, so it always tidies up.
        blocking(move || {
            let campaign = current(&plant, id)?;
            let staged =
                Stager::new(plant.clone(), campaign).map_err(Into::into).and_then(|mut stager| {
                    loop {
                        match uploads.blocking_recv() {
                            Some(Upload::Rows { rows, bad }) => {
                                bad.iter().for_each(|row| stager.add_bad(row));
                                rows.into_iter().try_for_each(|row| stager.add_row(row))?;
                            }
                            Some(Upload::End) => return stager.finish(),
                            None => {
                                return Err(
                                    Rejection::invalid("audience", "it was cut short").into()
                                );
                            }
                        }
                    }
                });
            if staged.is_err() {
                // If this fails too, the name is still free to be created again.
                let _ = plant.runtime.block_on(command(&plant, id, &by, Action::Delete));
            }
            staged?;
            Ok(view::view(&plant, &*current(&plant, id)?))
        })
        .await
    }
}

fn current(plant: &Plant, id: u64) -> Result<Arc<Campaign>, Refusal> {
    plant.mirror.campaigns.read().get(id).cloned().ok_or(Refusal("it has been deleted or replaced"))
}

impl CampaignHandle {
    fn plant(&self) -> &Arc<Plant> {
        &self.front.plant
    }

    /// As this node knows it now.
    pub fn view(&self) -> Result<CampaignView, FrontError> {
        Ok(view::view(self.plant(), &*current(self.plant(), self.campaign.id)?))
    }

    async fn act(&self, action: Action) -> Result<CampaignView, FrontError> {
        command(self.plant(), self.campaign.id, &self.by, action).await?;
        self.view()
    }

    /// Workers get ready in the background: see [`CampaignView::ready`].
    pub async fn arm(&self, options: ArmOptions) -> Result<CampaignView, FrontError> {
        if let Some(audience) = self.campaign.audience.clone()
            && !self.campaign.has_started(Millis::now())
            && audience.report.from_contacts > 0
            && (options.refresh || Millis::now().since(audience.staged_at) > STALE_AUDIENCE)
        {
            let (plant, campaign) = (self.plant().clone(), self.campaign.clone());
            blocking(move || Stager::refresh(plant, campaign, &audience)).await?;
        }
        if let Some((within, forecast)) = options.within.zip(self.view()?.forecast)
            && forecast.seconds > within.0.as_secs_f64()
            && !options.force
        {
            let (seconds, limit) = (forecast.seconds, forecast.limited_by.unwrap_or_default());
            return Err(FrontError::Conflict(format!(
                "it cannot be sent within {within}: {limit} makes it take at least {seconds:.1} s"
            )));
        }
        self.campaign.plan(&self.plant().rules())?;
        self.act(Action::Arm).await
    }

    /// Succeeds also if somebody else was first, and then says who.
    pub async fn fire(&self, start_at: Option<Millis>) -> Result<CampaignView, FrontError> {
        let now = Millis::now();
        if start_at
            .is_some_and(|at| at > now + FURTHEST_START || at + Duration::from_secs(60) < now)
        {
            return Err(Rejection::invalid("at", "expected a time within the coming year").into());
        }
        self.campaign.plan(&self.plant().rules())?;
        // With a local time, nothing need happen before it comes in the first zone.
        let start_at = start_at.or(self.campaign.local_starts().min());
        match self.act(Action::Fire { start_at }).await {
            Err(FrontError::Conflict(why)) => {
                let view = self.view()?;
                let fired = view.fired_at.is_some()
                    && view.state != bellwire_schemas::campaign::CampaignState::Cancelled;
                if fired {
                    Ok(CampaignView { already_fired: true, ..view })
                } else {
                    Err(FrontError::Conflict(why))
                }
            }
            fired => fired,
        }
    }

    pub async fn disarm(&self) -> Result<CampaignView, FrontError> {
        self.act(Action::Disarm).await
    }

    pub async fn pause(&self) -> Result<CampaignView, FrontError> {
        self.act(Action::Pause).await
    }

    pub async fn resume(&self) -> Result<CampaignView, FrontError> {
        self.act(Action::Resume).await
    }

    pub async fn cancel(&self) -> Result<CampaignView, FrontError> {
        self.act(Action::Cancel).await
    }

    /// With neither `rate` nor `over`, only the ramp changes.
    pub async fn set_pace(
        &self,
        Pace { rate, over, ramp }: Pace,
    ) -> Result<CampaignView, FrontError> {
        if rate.is_some() && over.is_some() {
            return Err(Rejection::invalid("over", "give rate or over, and not both").into());
        }
        let view = self.view()?;
        let pending = view.address_counts.iter().filter(|(status, _)| status.is_pending());
        let rate =
            rate.or(over.map(|over| campaign::spread(pending.map(|(_, count)| count).sum(), over)));
        self.act(Action::SetPace { rate, ramp }).await
    }

    pub async fn delete(&self) -> Result<(), FrontError> {
        command(self.plant(), self.campaign.id, &self.by, Action::Delete).await.map(drop)
    }

    /// Sends the campaign's content to a few people as a plain request. Gives that request's id.
    pub async fn test(
        &self,
        people: Vec<To>,
        own_vars: Option<JsonObject>,
    ) -> Result<Name, FrontError> {
        if !(1..=MOST_TEST_RECIPIENTS).contains(&people.len()) {
            return Err(Rejection::invalid("to", "a test goes to between 1 and 100 people").into());
        }
        let Campaign { name, spec, .. } = &*self.campaign;
        let id = Name::from(format!(
            "{}-test-{:08x}",
            &name[..name.floor_char_boundary(200)],
            fastrand::u32(..)
        ));
        let CampaignSpec { service, category, content, channels, app, ttl, template, vars, .. } =
            spec.clone();
        let vars: serde_json::Map<_, _> =
            vars.iter().chain(&own_vars).flat_map(JsonObject::fields).collect();
        let request = SendRequest {
            id: id.clone(),
            service,
            category,
            content,
            channels,
            app,
            ttl,
            template,
            vars: Some(vars.into()),
            ..SendRequest::default()
        };
        let checked =
            people.into_iter().map(|to| self.front.check(SendRequest { to, ..request.clone() }));
        self.front.submit(checked.collect::<Result<_, _>>()?).await?;
        Ok(id)
    }

    pub async fn preview(&self) -> Result<Vec<Sample>, FrontError> {
        let (plant, campaign) = (self.plant().clone(), self.campaign.clone());
        blocking(move || preview::samples(&plant, &campaign)).await
    }

    pub fn curve(&self) -> Vec<CurvePoint> {
        campaign::tally::curve(&totals(self.plant(), self.campaign.id))
    }

    /// Everyone in the audience but erased users, with where each address stands.
    pub fn export(&self) -> mpsc::Receiver<Result<Vec<ExportRow>, FrontError>> {
        export::start(self.plant().clone(), self.campaign.clone())
    }
}
