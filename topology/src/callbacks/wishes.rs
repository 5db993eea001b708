//! What an unsubscribe, a complaint, a STOP or a START writes to the opt-outs topic.

use bellwire_connectors::{
    callbacks::{Callback, Event, Format, Says, Wish},
    log::Record,
};
use bellwire_processors::Scopes;
use bellwire_schemas::{
    Channel, Choice, Choices, Digest, Millis, Suppression,
    SuppressionKind::{self, Heard, Stop},
    internal,
};

use crate::{FrontError, front::from_log, mirror::Feed, plant::Plant, preferences};

/// No records if the event is no wish, or one that has been granted.
pub(super) async fn grant(
    plant: &Plant,
    callback: Callback<'_>,
    &Event { address, ref says }: &Event,
) -> Result<Vec<Record>, FrontError> {
    let Says::Wish { wish, id } = says else { return Ok(Vec::new()) };
    // Another process may just have granted it, or lifted it.
    from_log(plant.mirror.catch_up(Feed::OptOuts)).await?;
    let id = id.map(|id| address.with(id));
    if id.is_some_and(|id| plant.mirror.suppressions.read().heard_at(id).is_some()) {
        return Ok(Vec::new());
    }
    let mut records = match wish {
        // Choices are kept for good, and anybody with the link can repeat one.
        Wish::OptOut(category) if stands(plant, address, category.as_deref()) => Vec::new(),
        Wish::OptOut(category) => {
            let clicked = callback.format == Format::Unsubscribe;
            vec![preferences::record(&Choices {
                choice: Choice::OptOut,
                category: category.clone(),
                channel: None,
                at: Millis::now(),
                by: callback.provider.into(),
                source: Some(if clicked { "unsubscribe" } else { "complaint" }.into()),
                subjects: vec![address],
            })]
        }
        Wish::Stop => vec![mark(Stop, address)],
        Wish::Start => start(address),
    };
    // Last, so that it is never stored without what it stands for.
    records.extend(id.map(|id| mark(Heard, id)));
    Ok(records)
}

pub fn start(address: Digest) -> Vec<Record> {
    vec![Record { value: None, ..mark(Stop, address) }, mark(Heard, address)]
}

fn mark(kind: SuppressionKind, subject: Digest) -> Record {
    let entry = internal::encode(&Suppression { kind, at: Millis::now() });
    Record::new(Some(kind.key(subject).0.to_vec()), Some(entry))
}

/// Whether the address has this very opt-out, and no later consent has undone any part of it.
fn stands(plant: &Plant, address: Digest, category: Option<&str>) -> bool {
    let (rules, suppressions) = (plant.rules(), plant.mirror.suppressions.read());
    let covered = rules.categories().keys().filter(|it| category.is_none_or(|only| only == *it));
    let mut scopes = covered.flat_map(|name| Channel::ALL.map(|it| Scopes::new(name, it)));
    let choices = &suppressions.choices;
    choices.has_opt_out(address, Suppression::scope(category, None))
        && scopes.all(|scopes| choices.forbids([address].into_iter(), scopes, false).is_some())
}
