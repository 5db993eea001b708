//! While urgent is behind, bulk stops and then normal. Both resume by themselves.

use super::kit::*;

scenario!(and_resume);

fn and_resume(rig: &mut Rig) {
    let node = serve_shut(rig);
    queue(
        &node,
        [requests(100..200, Request::promotion), requests(200..300, Request::order)].concat(),
    );
    let stops = || [Lane::Bulk, Lane::Normal].map(|lane| node.lane_stops("ios", lane));
    assert_eq!(stops(), [0.0, 0.0]);

    node.send(requests(0..30, Request::login_code));
    eventually("both lanes to stop", || stops() == [1.0, 1.0]);
    open(rig, &node, "100/s");
    let codes = await_places(rig, 0..30);
    assert!(codes[29] < 40, "{codes:?}");

    rig.await_accepted(230);
    rig.assert_accepted_once((0..30).chain(100..300));
    let log = node.process.stderr();
    let lines = ["bulk stops", "normal stops", "bulk resumes", "normal resumes"];
    let [bulk, normal, resumes @ ..] = lines.map(|words| log.find(words).expect(words));
    assert!(bulk < normal && resumes.iter().all(|at| normal < *at), "{log}");
}
