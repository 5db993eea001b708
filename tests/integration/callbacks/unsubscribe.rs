//! Mail scanners fetch every link, so only the POST opts out.

use super::kit::*;

scenario!(only_by_post);

const MULTIPART: &str = "--b\r\nContent-Disposition: form-data; name=\"List-Unsubscribe\"\r\n\r\n\
    One-Click\r\n--b--\r\n";
const FORM: &str = "application/x-www-form-urlencoded";

fn only_by_post(rig: &mut Rig) {
    use_ses(rig);
    rig.configure("[categories.'<i>news']\nchannels = ['email']");
    let node = rig.node("a").roles("api,route,deliver,receipts").start();
    let public = node.anonymous();
    node.send(requests(1..=3, |n| order(rig, n)));
    node.send(order(rig, 4).with("category", "<i>news"));
    let link = |number| {
        let header = arrival(rig, &mailbox(number)).headers["list-unsubscribe"].replace(' ', "");
        path(header.trim_matches(['<', '>'])).to_owned()
    };
    let links = [1, 2, 3, 4].map(link);
    let click = |link: &str, kind, body: &str| {
        public.call("POST", link).header("content-type", kind).body(body).reply()
    };

    assert!(public.get(&links[0]).expect(200).text.contains("<form method=\"post\">"));
    assert!(public.get(&links[3]).text.contains("&lt;i&gt;news"));
    public.call("HEAD", &links[0]).reply().expect(200);
    public.get(&format!("{}?List-Unsubscribe=One-Click&scope=all", links[0])).expect(200);
    let reference = &arrival(rig, &mailbox(1)).headers["x-bellwire-reference"];
    for broken in [&links[0][..links[0].len() - 2], &format!("/unsubscribe/{reference}")] {
        public.get(broken).expect(404);
        click(broken, FORM, "List-Unsubscribe=One-Click").expect(404);
    }
    assert_eq!(next_message(rig, &node, 1, false), "accepted");

    for _ in 0..2 {
        click(&links[0], FORM, "List-Unsubscribe=One-Click").expect(200);
        click(&links[1], "multipart/form-data; boundary=b", MULTIPART).expect(200);
    }
    click(&links[2], FORM, "scope=all").expect(200);
    assert_eq!(node.get("/v1/choices").text.matches("unsubscribe").count(), 3);
    node.unsuppress(json!({"address": mailbox(1), "category": "order_update"}));
    assert_eq!(next_message(rig, &node, 1, false), "accepted");
    click(&links[0], FORM, "scope=category").expect(200);
    node.kill();

    let node = rig.serve();
    for (number, other_category) in [(1, "accepted"), (2, "accepted"), (3, "suppressed opted_out")]
    {
        assert_eq!(next_message(rig, &node, number, false), "suppressed opted_out");
        assert_eq!(next_message(rig, &node, number, true), "accepted");
        let news = order(rig, number).with("category", "<i>news").with("id", format!("x{number}"));
        assert_eq!(story_of(&node, news, 1), [other_category]);
    }
}
