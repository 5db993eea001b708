//! Keeps the outcomes of erased users out of the store and out of look-ups.

use bellwire_schemas::{Outcome, Reason, Report, Subject};

use crate::{FrontError, front::from_log, mirror::Feed, plant::Plant};

/// Tells whether an outcome of this message is about somebody erased since it was handed in.
pub fn is_erased(plant: &Plant, subject: &Subject) -> impl Fn(&Outcome) -> bool {
    let created = |id| plant.mirror.campaigns.read().get(id).map(|campaign| campaign.created.at);
    let known_at = subject.campaign_id().and_then(created).unwrap_or(subject.taken_at);
    let suppressions = plant.mirror.suppressions.read();
    move |outcome| match &outcome.user {
        Some(user) => suppressions.erased_since(user, known_at),
        None => outcome.reason == Some(Reason::Erased),
    }
}

/// Takes erased users' outcomes out of `reports`, and gives them.
pub fn take(plant: &Plant, reports: &mut Vec<Report>) -> Vec<Report> {
    let mut taken = Vec::new();
    reports.retain_mut(|Report { subject, outcomes: kept }| {
        let is_erased = is_erased(plant, subject);
        let outcomes: Vec<_> = kept.extract_if(.., |outcome| is_erased(outcome)).collect();
        taken.extend((!outcomes.is_empty()).then(|| Report { subject: subject.clone(), outcomes }));
        !kept.is_empty()
    });
    taken
}

pub fn without(plant: &Plant, mut reports: Vec<Report>) -> Vec<Report> {
    take(plant, &mut reports);
    reports
}

/// Follows a write. An erasure sets its mark and then removes rows, and this reads the marks after
/// writing rows, so whichever comes second removes them. `withheld` were [taken](take) beforehand,
/// but may have been written before a crash.
pub async fn sweep(
    plant: &Plant,
    written: &[Report],
    withheld: &[Report],
) -> Result<(), FrontError> {
    from_log(plant.mirror.catch_up(Feed::OptOuts)).await?;
    let touched = |it: &&Report| it.outcomes.iter().any(is_erased(plant, &it.subject));
    let erased =
        take(plant, &mut written.iter().filter(touched).chain(withheld).cloned().collect());
    if !erased.is_empty() {
        plant.store.unrecord(erased.into()).await?;
    }
    Ok(())
}
