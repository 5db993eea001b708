use bellwire_schemas::{
    Channel, Digest, Millis, Outcome, Report, Status, Subject, Target, campaign::Totals,
};
use proptest::{collection::vec, prelude::*, sample::select};

use crate::{campaign::tally::Page, fold};

const SEATS: u32 = 3;

/// The address zero stands for the whole person.
fn report((seat, address, generation, status): (u32, u8, u16, Status)) -> Report {
    let address_hash = Digest([address; 16]);
    let target = Target { channel: Channel::Apns, provider: "ios".into(), address_hash };
    let outcome = Outcome::new(Some(seat.to_string().into()), status, None, Millis(1000));
    Report {
        subject: Subject { generation, ..Subject::default() },
        outcomes: vec![Outcome { seat, target: (address > 0).then_some(target), ..outcome }],
    }
}

fn reports(addresses: std::ops::Range<u8>) -> impl Strategy<Value = Vec<Report>> {
    vec((0..SEATS, addresses, 0..3_u16, select(Status::ALL.to_vec())).prop_map(report), 1..24)
}

fn tally(reports: &[Report]) -> (Vec<Option<Status>>, Totals) {
    let (mut page, mut totals) = (Page::default(), Totals::default());
    reports.iter().for_each(|it| page.record(&it.subject, &it.outcomes[0], &mut totals));
    ((0..SEATS).map(|seat| page.status(seat)).collect(), totals)
}

proptest! {
    #![proptest_config(super::seeded(500))]

    #[test]
    fn a_tally_with_replays_converges_and_counts_each_person_once(
        (once, jumbled) in reports(0..3).prop_flat_map(|once| {
            (Just(once.clone()), Just([once.clone(), once].concat()).prop_shuffle())
        })
    ) {
        let ((statuses, totals), (again, recounted)) = (tally(&once), tally(&jumbled));
        prop_assert_eq!(&statuses, &again);
        prop_assert_eq!((totals.people, totals.addresses), (recounted.people, recounted.addresses));
        let people_at = |status| statuses.iter().filter(|it| **it == Some(status)).count() as u64;
        prop_assert_eq!(totals.people, Status::ALL.map(people_at));
    }

    #[test]
    fn a_tally_and_a_look_up_agree_on_each_persons_addresses(reports in reports(1..4)) {
        for (counted, seat) in tally(&reports).0.into_iter().zip(0..) {
            let theirs = reports.iter().filter(|it| it.outcomes[0].seat == seat).cloned().collect();
            prop_assert_eq!(counted, fold::notification(theirs).map(|it| it.status));
        }
    }
}
