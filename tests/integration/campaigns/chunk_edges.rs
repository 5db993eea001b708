//! Audiences just under, at and over the size of a chunk reach everyone once.

use super::kit::*;

scenario!(nobody_is_skipped);

fn nobody_is_skipped(rig: &mut Rig) {
    let node = rig.serve();
    // People who share a partition fill its chunks, whatever the number of partitions up to 12.
    let is_first = |n: &u64| {
        let user = Some(format!("u{n}").into());
        bellwire_schemas::Person { user, ..Default::default() }.partition(12) == 0
    };
    let (mut numbers, mut everyone) = ((0..).filter(is_first), Vec::new());
    for size in [1, 499, 500, 501, 1000] {
        let (name, these): (_, Vec<_>) =
            (format!("of-{size}"), numbers.by_ref().take(size).collect());
        create(&node, &name, &people(these.clone()), &["--rate", "max"]);
        campaign(&node, &format!("fire {name}"));
        assert_eq!(ending(&node, &name), format!("done: {size} accepted"));
        everyone.extend(these);
    }
    rig.assert_accepted_once(everyone);
}
