//! Registering again revives a dead address. Importing an old list does not.

use super::common::*;

scenario!(yield_to_an_update_and_not_to_a_list);

fn yield_to_an_update_and_not_to_a_list(rig: &mut Rig) {
    let node = rig.serve();
    let gone = Answer {
        timestamp_ms: Some(seconds_from_now(-3600).0),
        ..Answer::new(410, "Unregistered")
    };
    let once = |n| Rule::new(gone.clone()).address(token(n)).times(1);
    rig.script(Apns, Behaviour::rules([1, 2, 3].map(once)));
    let send = |user, id| story_of(&node, order_for(user, id), 1).join(", ");

    let list = format!("user,apns\nan,{}\nbo,{}\n", token(1), token(2));
    import(&node, &list, &[]);
    assert_eq!([send("an", "a1"), send("bo", "b1")], ["failed dead_address"; 2]);
    import(&node, &list, &[]);
    assert_eq!(send("an", "a2"), "suppressed dead_address");
    update(&node, "PATCH", "an", json!({"locale": "vi"}));
    assert_eq!(send("an", "a3"), "suppressed dead_address");

    update(&node, "PATCH", "an", json!({"apns": [token(1)]}));
    import(&node, &list, &[]);
    assert_eq!([send("an", "a4"), send("bo", "b2")], ["accepted", "suppressed dead_address"]);
    import(&node, &list, &["--as-of", "now"]);
    assert_eq!(send("bo", "b3"), "accepted");

    // Here the 410 comes after the registration, and tells of the time before it.
    update(&node, "PUT", "cy", json!({"apns": [token(3)]}));
    assert_eq!([send("cy", "c1"), send("cy", "c2")], ["failed dead_address", "accepted"]);
}
