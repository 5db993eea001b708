use bellwire_schemas::{
    Millis,
    campaign::{Act, Action, Audience, CampaignState::*},
};
use proptest::{collection::vec, prelude::*, sample::select};

use crate::campaign::{Campaigns, Gate};

const ID: u64 = 1;

fn staged(id: u64) -> Action {
    Action::Staged(Audience { id, ..Audience::default() }.into())
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        3 => (7..9_u64).prop_map(staged),
        3 => prop::option::of((0..40_000_i64).prop_map(Millis))
            .prop_map(|start_at| Action::Fire { start_at }),
        8 => select(vec![Action::Arm, Action::Disarm, Action::Pause, Action::Resume]),
        2 => select(vec![None, Some(0.0), Some(5.0)]).prop_map(Action::Brake),
        2 => select(vec![Action::Cancel, Action::Finish, Action::Delete]),
    ]
}

proptest! {
    #![proptest_config(super::seeded(500))]

    #[test]
    fn any_commands_move_a_campaign_only_forwards(commands in vec((action(), 0..3000_i64), 0..30)) {
        let (mut book, mut now) = (Campaigns::default(), Millis(0));
        let act = |at| Act { by: "an".into(), at, nonce: 0 };
        let reservations = [7, 8].map(|audience| Action::Reserve { audience, chunks: 1 });
        let create = Action::Create { name: "launch".into(), spec: Box::default() };
        for action in [create].iter().chain(&reservations) {
            book.apply(ID, &act(now), action).unwrap();
        }
        for (action, later) in commands {
            now.0 += later;
            let (whole, before) = (format!("{book:?}"), book.get(ID).unwrap().clone());
            let checked = book.check(ID, &act(now), &action);
            prop_assert_eq!(book.apply(ID, &act(now), &action), checked);
            let is_unchanged = format!("{book:?}") == whole;
            prop_assert!(checked.is_ok() || is_unchanged);
            let Some(after) = book.get(ID) else {
                prop_assert!(!before.is_live() && book.gate(ID, now) == Gate::Cancelled);
                break;
            };
            let [was, is] = [&before, after].map(|it| it.state(now));
            let [had, has] = [&before, after].map(|it| it.audience.as_ref().map(|it| it.id));
            prop_assert!(!matches!(was, Cancelled | Done) || is == was);
            prop_assert!(is != Staging || was == Staging);
            prop_assert!(after.gate(now) != Gate::Open || matches!(is, Running | Done));
            prop_assert!(!before.has_started(now) || (&before.fired, had) == (&after.fired, has));
            prop_assert!(after.fired.is_none() || has.is_some());
            prop_assert!(book.garbage(Millis(i64::MAX)).all(|(_, unused, _)| Some(unused) != has));
        }
    }
}
