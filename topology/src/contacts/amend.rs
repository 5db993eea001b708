//! Writes updates to the book. Any number of processes may do so at once, with no lock: each writes
//! before it reads, so of two that collide at least one sees both.

use std::time::Duration;

use bellwire_connectors::{log::Record, store::Shelf};
use bellwire_processors::Rivalry;
use bellwire_schemas::{
    Digest, Suppression,
    contact::{Amendment, Edit, Updated},
    internal,
};
use foldhash::HashMap;

use crate::{FrontError, front::from_log, mirror::Feed, plant::Plant};

const LONGEST: Duration = Duration::from_secs(40);

/// Everything here may be done again after an error.
pub async fn amend(plant: &Plant, updates: &[Amendment]) -> Result<Updated, FrontError> {
    let work = async {
        // An erased user's late update still shows that a device has left somebody else.
        let rivalries = settle_devices(plant, updates).await?;
        let current: Vec<_> = {
            let suppressions = plant.mirror.suppressions.read();
            let is_erased =
                |it: &Amendment| suppressions.erased_since(&it.user, it.version.as_of());
            updates.iter().filter(|update| !is_erased(update)).collect()
        };
        let removals = rivalries.values().flat_map(Rivalry::removals).collect();
        let in_force = write_cards(plant, &current, removals).await?;

        let settled = rivalries.iter().filter_map(|(device, it)| Some((*device, it.settlement()?)));
        plant.store.edit(Shelf::Claims, settled.collect()).await?;
        Ok(Updated { accepted: updates.len(), superseded: updates.len() - in_force })
    };
    let late = |_| FrontError::Unavailable(format!("the update took longer than {LONGEST:?}"));
    tokio::time::timeout(LONGEST, work).await.map_err(late)?
}

/// Records the claims on devices, and bans each device for the users who have lost it.
async fn settle_devices(
    plant: &Plant,
    updates: &[Amendment],
) -> Result<HashMap<Digest, Rivalry>, FrontError> {
    let mut rivalries = HashMap::<_, Rivalry>::default();
    for update in updates {
        let (user, version) = (Digest::of_user(&update.user), update.version);
        for device in update.claims() {
            let known = rivalries.entry(device).and_modify(|it| it.claim(user, version));
            known.or_insert_with(|| Rivalry::new(device, user, version));
        }
    }
    let claims = rivalries.iter().map(|(device, it)| (*device, it.winning_claim()));
    plant.store.edit(Shelf::Claims, claims.collect()).await?;

    // These marks may land on top of another writer's newer ones, so the claims are read again
    // after every write.
    let mut unsure: Vec<_> = rivalries.keys().copied().collect();
    while !unsure.is_empty() {
        let cards = plant.store.cards(Shelf::Claims, unsure.clone()).await?;
        let mut marks = Vec::new();
        for (device, card) in std::mem::take(&mut unsure).into_iter().zip(cards) {
            let Some(rivalry) = rivalries.get_mut(&device) else { continue };
            rivalry.hear(&card);
            let new = rivalry.new_marks();
            unsure.extend((!new.is_empty()).then_some(device));
            marks.extend(new);
        }
        if !marks.is_empty() {
            mark(plant, marks).await?;
        }
    }
    Ok(rivalries)
}

/// Sets or lifts marks on the opt-outs topic.
pub async fn mark(
    plant: &Plant,
    marks: impl IntoIterator<Item = (Digest, Option<Suppression>)>,
) -> Result<(), FrontError> {
    let records = marks
        .into_iter()
        .map(|(key, mark)| Record::new(Some(key.0.to_vec()), mark.as_ref().map(internal::encode)));
    from_log(plant.mirror.write(Feed::OptOuts, records.collect())).await
}

/// Makes the updates along with `edits`, and tidies their cards. Says how many are wholly in force.
pub async fn write_cards(
    plant: &Plant,
    updates: &[&Amendment],
    mut edits: Vec<(Digest, Edit)>,
) -> Result<usize, FrontError> {
    let mut by_user = HashMap::<_, Vec<_>>::default();
    for update in updates {
        let user = Digest::of_user(&update.user);
        edits.push((user, Edit::Write(update.entries.clone())));
        by_user.entry(user).or_default().push(&update.entries);
    }
    plant.store.edit(Shelf::Contacts, edits).await?;

    let cards = plant.store.cards(Shelf::Contacts, by_user.keys().copied().collect()).await?;
    let (mut tidying, mut in_force) = (Vec::new(), 0);
    for ((user, updates), card) in by_user.iter().zip(cards) {
        tidying.extend(card.tidying().into_iter().map(|edit| (*user, edit)));
        let holds = updates.iter().filter(|entries| entries.iter().all(|it| card.agrees_with(it)));
        in_force += holds.count();
    }
    plant.store.edit(Shelf::Contacts, tidying).await?;
    Ok(in_force)
}
