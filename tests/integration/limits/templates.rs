//! A template in a request cannot take much memory or time, however it is written.

use super::kit::*;

scenario!(cost_is_bounded on embedded);

fn cost_is_bounded(rig: &mut Rig) {
    let node = serve_capped(rig, HEADROOM);
    let send = |text: &str, size: usize| {
        let vars = json!({"a": "x".repeat(size), "list": vec![1; 50]});
        let request = Request::order(1).with("send_at", seconds_from_now(3600));
        node.post("/v1/notifications", request.with("content.body", text).with("vars", vars))
    };
    let within = |times: usize, opener: &str, inside: &str| {
        opener.repeat(times) + inside + &"{% endfor %}".repeat(times)
    };
    let over_list = |times, inside| within(times, "{% for n in list %}", inside);

    send(&"{{ a }}".repeat(100), 10).expect(202);
    send(&over_list(2, "{% if a %}{% endif %}"), 10).expect(202);
    send("{% for n in list[:3] %}{{ n + 1 }}{% endfor %}{{ a | length }}", 900_000).expect(202);
    let costly = [
        ("{{ a }}".repeat(101), 10, 422, "more than 100 tags"),
        (format!("{{{{ a{} }}}}", " ".repeat(200)), 10, 422, "within 200 characters"),
        (over_list(1, "{{ a }}"), 10_486, 413, "more than 512 KiB"),
        (over_list(3, ""), 10, 422, "100000 instructions"),
        // Each of these would take gigabytes or minutes.
        (within(40, "{% for a in [a ~ a] %}", ""), 10, 422, "100000 instructions"),
        (within(40, "{% for a in (a + a,) %}", ""), 10, 422, "100000 instructions"),
        (format!("{{{{ a{} }}}}", "~a".repeat(90)), 900_000, 422, "100000 instructions"),
        (over_list(2, "{% if a | upper %}{% endif %}"), 900_000, 422, "100000 instructions"),
        (over_list(2, "{% if range(99999) | upper %}{% endif %}"), 10, 422, "100000 instructions"),
    ];
    for (text, size, status, cause) in costly {
        assert_refused(send(&text, size), status, cause);
    }
    assert_sends_only_what_follows(rig, &node);
}
