//! A campaign's state: the fold of its commands, the same on every node.

mod book;
mod forecast;
pub mod tally;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bellwire_schemas::{
    Millis, Name, Origin, Rate, Rejection, Source, Span, Subject,
    campaign::{Act, Action, Audience, CampaignSpec, CampaignState, Notice, Pace},
};

pub use self::{book::Campaigns, forecast::forecast};
use crate::{Plan, Rules, admit::check_wording, narrow_channels, quiet::in_zone};

const GENTLE: Rate = Rate::per_second(1000.0);
/// Where a ramp to `max` is heading.
const RAMP_TOP: f64 = 100_000.0;
const DEFAULT_NOTICE: Duration = Duration::from_secs(300);
/// Workers start by their own clocks, so a start this near can no longer be called off.
const TOO_NEAR: Duration = Duration::from_secs(2);

/// Why a command does not apply to a campaign as it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub &'static str);

#[derive(Clone, Debug)]
pub struct Campaign {
    pub id: u64,
    pub name: Name,
    pub spec: CampaignSpec,
    pub created: Act,
    pub audience: Option<Arc<Audience>>,
    pub armed: Option<Act>,
    /// With the time that sending starts.
    pub fired: Option<(Act, Millis)>,
    pub paused: bool,
    pub resumed_at: Millis,
    pub brake: Option<f64>,
    /// It has a health URL that has not been heard from.
    pub awaits_health: bool,
    pub cancelled_at: Option<Millis>,
    pub finished_at: Option<Millis>,
    pub notified: BTreeSet<Notice>,
}

/// What becomes of a campaign's messages just now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    Open,
    Shut,
    Cancelled,
}

impl Campaign {
    fn new(id: u64, name: Name, spec: CampaignSpec, created: Act) -> Self {
        Self {
            awaits_health: spec.health_url.is_some(),
            id,
            name,
            spec,
            created,
            audience: None,
            armed: None,
            fired: None,
            paused: false,
            resumed_at: Millis(0),
            brake: None,
            cancelled_at: None,
            finished_at: None,
            notified: BTreeSet::new(),
        }
    }

    pub fn starts_at(&self) -> Option<Millis> {
        self.fired.as_ref().map(|(_, starts_at)| *starts_at)
    }

    /// When its people count as taken in. One that was cancelled ahead of its start is accounted
    /// for at once.
    pub fn taken_at(&self) -> Option<Millis> {
        self.starts_at().map(|start| self.cancelled_at.map_or(start, |it| it.min(start)))
    }

    pub fn has_started(&self, now: Millis) -> bool {
        self.starts_at().is_some_and(|starts_at| starts_at <= now)
    }

    fn zones(&self) -> impl Iterator<Item = Option<&str>> {
        let names = self.audience.iter().flat_map(|audience| audience.report.by_time_zone.keys());
        names.map(|name| Some(name.as_str()).filter(|name| !name.is_empty()))
    }

    /// If it has a local time, when that comes in each of its audience's zones.
    pub fn local_starts(&self) -> impl Iterator<Item = Millis> {
        self.zones().filter_map(|zone| in_zone(self.spec.local_time.as_ref()?, zone))
    }

    /// The rule that holds some of its people longest if it starts then, and until when.
    pub fn longest_hold(&self, rules: &Rules, start: Millis) -> Option<(Millis, &'static str)> {
        let local = self.local_starts().max().map(|last| (last, "its local time"));
        let hours = rules.categories().get(&self.spec.category).and_then(|it| it.quiet_hours());
        let channels = self.audience.iter().flat_map(|audience| audience.report.by_channel.keys());
        let ends = channels.flat_map(|channel| {
            self.zones().filter_map(move |zone| hours?.end(*channel, zone, start))
        });
        local
            .max(ends.max().map(|last| (last, "the category's quiet hours")))
            .filter(|(until, _)| *until > start)
    }

    /// Fired, and not everyone has a final status yet.
    pub fn is_live(&self) -> bool {
        self.fired.is_some() && self.finished_at.is_none()
    }

    fn is_over(&self) -> bool {
        self.cancelled_at.is_some() || self.finished_at.is_some()
    }

    fn starts_soon(&self, now: Millis) -> bool {
        self.has_started(now + self.spec.notice.map_or(DEFAULT_NOTICE, |notice| notice.0))
    }

    /// Whether workers should hold its first chunks and their connections ready.
    pub fn wants_readiness(&self, now: Millis) -> bool {
        !self.is_over() && (self.armed.is_some() || self.starts_soon(now))
    }

    pub fn gate(&self, now: Millis) -> Gate {
        if self.cancelled_at.is_some() {
            Gate::Cancelled
        } else if !self.has_started(now)
            || self.paused
            || self.awaits_health
            || self.brake == Some(0.0)
        {
            Gate::Shut
        } else {
            Gate::Open
        }
    }

    pub fn state(&self, now: Millis) -> CampaignState {
        match self {
            Self { cancelled_at: Some(_), .. } => CampaignState::Cancelled,
            Self { finished_at: Some(_), .. } => CampaignState::Done,
            Self { paused: true, .. } => CampaignState::Paused,
            Self { fired: Some(_), .. } if self.has_started(now) => CampaignState::Running,
            Self { fired: Some(_), .. } => CampaignState::Scheduled,
            Self { armed: Some(_), .. } => CampaignState::Armed,
            Self { audience: Some(_), .. } => CampaignState::Staged,
            _ => CampaignState::Staging,
        }
    }

    /// The next thing that its webhook has not been told.
    pub fn notice_due(&self, now: Millis) -> Option<Notice> {
        let scheduled = self.fired.as_ref().is_some_and(|(act, starts_at)| act.at < *starts_at);
        let ended =
            self.finished_at.is_some() || self.cancelled_at.is_some() && self.fired.is_none();
        let due = [
            (Notice::Armed, self.armed.is_some() && !self.is_over()),
            (Notice::StartingSoon, scheduled && self.starts_soon(now) && !self.is_over()),
            (Notice::Started, self.has_started(now) && !self.is_over()),
            (Notice::Ended, ended),
        ];
        let mut untold =
            due.into_iter().filter(|(notice, due)| *due && !self.notified.contains(notice));
        untold.next().map(|(notice, _)| notice).filter(|_| self.spec.webhook.is_some())
    }

    /// Sends a second, before any ramp or brake.
    pub fn pace(&self, rules: &Rules) -> Rate {
        let Pace { rate, over, .. } = self.spec.pace;
        let addresses = self.audience.as_ref().map_or(0, |audience| audience.report.addresses());
        let category = || rules.categories().get(&self.spec.category)?.pace;
        rate.or(over.map(|over| spread(addresses, over))).or_else(category).unwrap_or(GENTLE)
    }

    pub fn rate(&self, rules: &Rules, now: Millis) -> Rate {
        let mut rate = self.pace(rules).each_second();
        if let Some((Span(ramp), starts_at)) = self.spec.pace.ramp.zip(self.starts_at()) {
            let part = now.since(starts_at.max(self.resumed_at)).div_duration_f64(ramp);
            if part < 1.0 {
                rate = rate.min((rate.min(RAMP_TOP) * part).max(1.0));
            }
        }
        Rate::per_second(
            self.brake.filter(|limit| *limit > 0.0).map_or(rate, |limit| rate.min(limit)),
        )
    }

    /// `None` until it is fired, and if the rules no longer allow it.
    pub fn expires_at(&self, rules: &Rules) -> Option<Millis> {
        let category = rules.permit(&self.spec.service, &self.spec.category).ok()?;
        let start = self.starts_at()?;
        let last_start = self.local_starts().max().map_or(start, |last| last.max(start));
        Some(last_start + category.lifetime_with(self.spec.ttl).ok()?)
    }

    pub fn has_expired(&self, rules: &Rules, now: Millis) -> bool {
        self.expires_at(rules).is_some_and(|end| end <= now)
    }

    /// Its message, by the rules as they are now. Each chunk gives it an origin.
    pub fn plan(&self, rules: &Rules) -> Result<Plan, Rejection> {
        let taken_at = self.taken_at().or(self.cancelled_at).unwrap_or(self.created.at);
        let mut plan = plan(&self.name, &self.spec, rules, taken_at)?;
        plan.message.subject.origin.source = Source::Audience { campaign: self.id };
        plan.message.known_at = self.created.at;
        Ok(plan)
    }

    fn apply(&mut self, act: &Act, action: &Action) -> Result<(), Refusal> {
        let refuse = |condition: bool, why| if condition { Err(Refusal(why)) } else { Ok(()) };
        if let Action::Arm
        | Action::Fire { .. }
        | Action::Pause
        | Action::Resume
        | Action::SetPace { .. } = action
        {
            refuse(self.audience.is_none(), "its audience is not fully staged")?;
            refuse(self.cancelled_at.is_some(), "it was cancelled")?;
            refuse(self.finished_at.is_some(), "it has finished")?;
        }
        match action {
            Action::Staged(audience) => {
                refuse(self.has_started(act.at + TOO_NEAR) || self.is_over(), "it has been fired")?;
                self.audience = Some(Arc::new(*audience.clone()));
            }
            Action::Arm => {
                refuse(self.has_started(act.at), "it has been fired")?;
                self.armed = Some(act.clone());
            }
            Action::Disarm => {
                refuse(self.is_over(), "it is over")?;
                refuse(
                    self.has_started(act.at + TOO_NEAR),
                    "it has been fired: pause or cancel it",
                )?;
                (self.armed, self.fired, self.paused) = (None, None, false);
                self.awaits_health = self.spec.health_url.is_some();
                self.notified.clear();
            }
            Action::Fire { start_at } => {
                // Firing now goes ahead of a start that is still some way off.
                let overtakes = start_at.is_none()
                    && self.fired.as_ref().is_some_and(|(first, starts_at)| {
                        first.at < *starts_at && act.at + TOO_NEAR < *starts_at
                    });
                refuse(self.fired.is_some() && !overtakes, "it has been fired")?;
                self.paused = false;
                self.fired = Some((act.clone(), start_at.map_or(act.at, |at| at.max(act.at))));
            }
            Action::Pause | Action::Resume => {
                refuse(self.fired.is_none(), "it has not been fired")?;
                if std::mem::replace(&mut self.paused, *action == Action::Pause) {
                    self.resumed_at = act.at;
                }
            }
            Action::Cancel => {
                refuse(
                    self.finished_at.is_some() && self.cancelled_at.is_none(),
                    "it has finished",
                )?;
                self.cancelled_at.get_or_insert(act.at);
            }
            Action::SetPace { rate, ramp } => {
                let pace = &mut self.spec.pace;
                let over = pace.over.filter(|_| rate.is_none());
                *pace = Pace { rate: rate.or(pace.rate), over, ramp: *ramp };
                self.resumed_at = act.at;
            }
            Action::Brake(limit) => (self.brake, self.awaits_health) = (*limit, false),
            Action::Finish => {
                refuse(self.fired.is_none(), "it has not been fired")?;
                self.finished_at.get_or_insert(act.at);
                self.brake = None;
            }
            Action::Notified(notice) => drop(self.notified.insert(*notice)),
            Action::Delete => refuse(self.is_live(), "it has not finished: cancel it first")?,
            Action::Create { .. } | Action::Reserve { .. } | Action::Purged { .. } => {}
        }
        Ok(())
    }
}

/// The rate that sends this many in that time.
pub fn spread(sends: u64, over: Span) -> Rate {
    Rate::per_second(sends.max(1) as f64 / over.0.as_secs_f64())
}

/// Checks a campaign against the rules, as [`admit`](crate::admit) does a request.
pub fn plan(
    name: &str,
    spec: &CampaignSpec,
    rules: &Rules,
    taken_at: Millis,
) -> Result<Plan, Rejection> {
    let CampaignSpec { service, category: category_name, content, .. } = spec;
    bellwire_schemas::check_name("name", name)?;
    bellwire_schemas::check_name("service", service)?;
    let category = rules.permit(service, category_name)?;
    if category.lane == bellwire_schemas::Lane::Urgent {
        return Err(Rejection::invalid("category", "a campaign would crowd the urgent lane"));
    }
    if spec.pace.rate.is_some() && spec.pace.over.is_some() {
        return Err(Rejection::invalid("pace", "give rate or over, and not both"));
    }
    if spec.local_time.as_ref().is_some_and(|local| in_zone(local, None).is_none()) {
        return Err(Rejection::invalid(
            "local_time.default_zone",
            "expected an IANA name such as Asia/Seoul",
        ));
    }
    if spec.local_time.is_some() && category.digest.is_some() {
        return Err(Rejection::invalid("local_time", "the category's digest has its own time"));
    }
    let wording = check_wording(spec.template.clone(), content, true, (category, rules))?;
    let subject = Subject {
        service: service.clone(),
        id: name.into(),
        category: category_name.clone(),
        lane: category.lane,
        taken_at,
        origin: Origin::default(),
        home: 0,
        generation: 0,
    };
    let mut message =
        category.message(subject, content.clone(), taken_at + category.lifetime_with(spec.ttl)?);
    message.track = spec.track.unwrap_or(category.track);
    Ok(Plan {
        message,
        channels: narrow_channels(category, spec.channels.clone())?,
        app: spec.app.clone(),
        wording,
        vars: spec.vars.clone(),
        local_time: spec.local_time.clone(),
        ..Plan::default()
    })
}
