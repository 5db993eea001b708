//! Nothing that a caller invents becomes a series.

use std::collections::BTreeSet;

use crate::support::*;

scenario!(whatever_callers_invent on kafka);

fn whatever_callers_invent(rig: &mut Rig) {
    let node = rig.serve();
    let series_after = |numbers: std::ops::Range<u64>| -> BTreeSet<String> {
        for n in numbers.clone() {
            let name = format!("invented{n}");
            let of_service = Request::order(n).with("service", &name);
            let of_category = Request::order(n).with("category", &name);
            node.post("/v1/notifications", &of_category);
            node.get(&format!("/{name}")).expect(404);
            node.get(&format!("/v1/notifications/{name}/{name}?{name}=1"));
            node.call(&name, "/v1/notifications").reply().expect(405);
            node.post(&format!("/callbacks/{name}"), &name).expect(404);
            rig.kafka().produce("send.normal", [of_service, of_category]);
        }
        let endings = format!("{0} accepted, {0} rejected unknown_category", numbers.end);
        assert_eq!(node.await_settled(2 * numbers.end as usize).endings(), endings);

        let page = node.get("/metrics").text;
        assert!(!page.contains("invented"), "{page}");
        let samples = page.lines().filter(|line| line.starts_with("bellwire_"));
        // Backlog rows come and go with the work, and a dependency shows once it has been asked.
        let passing = ["bellwire_backlog", "bellwire_dependency_up"];
        let lasting = samples.filter(|line| !passing.iter().any(|it| line.starts_with(it)));
        lasting.map(|line| line.rsplit_once(' ').unwrap().0.to_owned()).collect()
    };
    // A scrape is itself counted.
    node.get("/metrics");
    assert_eq!(series_after(0..1), series_after(1..50));
    assert!(node.metric(r#"bellwire_dead_letters_total{group="route.rest"}"#) >= 50.0);
}
