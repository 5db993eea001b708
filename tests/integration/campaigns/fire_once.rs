//! However many press at once, on whichever node, a campaign is sent once and all learn by whom.

use std::{sync::Barrier, thread};

use super::kit::*;

scenario!(twenty_at_once);

fn twenty_at_once(rig: &mut Rig) {
    let node = rig.serve();
    let second = (rig.deployment == Deployment::Kafka).then(|| rig.node("b").roles("api").start());
    let other = second.as_ref().unwrap_or(&node);
    create(&node, "goal", &people(0..300), &[]);

    let together = Barrier::new(20);
    let press = |n: usize, api: &Client| -> CampaignView {
        together.wait();
        api.post("/v1/campaigns/goal/fire", json!({"by": format!("p{n}")})).expect(200).json()
    };
    let apis: [&Client; 2] = [&node, other];
    let answers: Vec<_> = thread::scope(|scope| {
        let calls: Vec<_> = (0..20).map(|n| scope.spawn(move || press(n, apis[n % 2]))).collect();
        calls.into_iter().map(|call| call.join().unwrap()).collect()
    });
    let winners: Vec<_> = (0..20).filter(|n| !answers[*n].already_fired).collect();
    let [winner] = winners[..] else { panic!("the winners are {winners:?}") };
    let (who, when) = (format!("p{winner} (admin)"), answers[winner].fired_at.unwrap());
    for answer in &answers {
        assert_eq!((answer.fired_by.as_deref(), answer.fired_at), (Some(&*who), Some(when)));
    }

    assert_eq!(ending(other, "goal"), "done: 300 accepted");
    let said = campaign(other, "fire goal --by latecomer");
    assert!(said.contains(&format!("already fired by {who} at {when}")), "{said}");
    assert_quiet(rig, &node);
    rig.assert_accepted_once(0..300);
}
