// One campaign: its audience, preview and progress, and the commands that fit its state.

import { call, get } from "../api.js";
import { chart } from "../chart.js";
import { h, patch } from "../dom.js";
import { count, people, place, span } from "../format.js";
import { button, confirmed, field, form, input, submit } from "../forms.js";
import { live } from "../live.js";
import { badge, card, empty, facts, heading, link, muted, notice } from "../parts.js";
import { session } from "../session.js";
import { bubble, command, firedBy, forecast, progress, readiness } from "./campaign-facts.js";

/** @import { Campaign, CurvePoint, Sample, StagingReport, Visit } from "../types.js" */

const BAD_ROWS_SHOWN = 20;

/** @param {Visit} visit */
export function campaign({ query, signal }) {
  const name = query.get("name") ?? "";
  const [summary, actions, preview] = [h("span"), h("div", "actions"), h("div")];
  /** @type {string | null} */
  let previewed = null;

  async function load() {
    /** @type {Campaign} */
    const view = await get(["campaigns", name]);
    /** @type {CurvePoint[]} */
    const curve = view.fired_at ? await get(["campaigns", name, "curve"]) : [];
    return { view, curve };
  }

  const body = live({ load, signal, every: 1000 }, ({ view, curve }, refresh) => {
    const { audience, fired_at, staged_at } = view;
    patch(summary, [badge(view.state), ` ${view.service} · ${view.category}`]);
    patch(actions, commands(view, refresh));
    pacing.hidden = !view.forecast;
    if (staged_at !== previewed) {
      previewed = staged_at;
      preview.replaceChildren(
        card(
          "Preview",
          live({ load: () => get(["campaigns", name, "preview"]), signal }, samples).element,
        ),
      );
    }
    if (!audience)
      return card(
        "",
        empty("It has no audience yet", "The upload is still going on, or was cut off."),
      );
    return [
      firedBy(view) ?? readiness(view),
      fired_at && [progress(view), handOver(view, audience, curve)],
      h("div", "columns", audienceCard(audience), forecast(view)),
    ];
  });

  const pacing = card(
    "Change the pace",
    form(
      "fields",
      (pace) => command(name, "pace", pace).then(body.refresh),
      field("Rate", input("rate", { placeholder: "5000/s, or max" })),
      field("Or spread over", input("over", { placeholder: "1h" })),
      field("Ramp", input("ramp", { placeholder: "None" })),
      submit("Set pace", { class: null }),
    ),
  );
  pacing.hidden = true;
  return [heading(name, summary, actions), body.element, preview, pacing];
}

/** @param {Campaign} view @param {() => unknown} refresh */
function commands({ name, state, finished, fired_at }, refresh) {
  const is = (/** @type {string[]} */ ...states) => states.includes(state);
  const give = (/** @type {string} */ verb) => () => command(name, verb).then(refresh);
  const arm = () => command(name, "arm").then(() => location.assign(place("fire", { name })));

  async function cancel() {
    const consequence = "This is final. Nobody who has not been sent to will be.";
    if (await confirmed(`Cancel ${name}?`, consequence, "Cancel campaign")) await give("cancel")();
  }

  async function remove() {
    if (
      !(await confirmed(
        `Delete ${name}?`,
        "Its audience and its counts go with it.",
        "Delete campaign",
      ))
    )
      return;
    await call("DELETE", ["campaigns", name], { query: { by: session.name } });
    location.assign(place("campaigns"));
  }

  return [
    fired_at &&
      finished &&
      session.service === null && [
        link("audit", { campaign: name }, "Audit it"),
        link("replay", { campaign: name }, "Replay failures"),
      ],
    is("staged") && button("Arm", arm, { class: "primary" }),
    is("armed") &&
      h("a", { class: "button primary", href: place("fire", { name }) }, "Open the button"),
    is("armed", "scheduled") && button("Disarm", give("disarm")),
    is("running") && button("Pause", give("pause")),
    is("paused") && button("Resume", give("resume"), { class: "primary" }),
    is("armed", "scheduled", "running", "paused") && button("Cancel…", cancel),
    (finished || is("staging", "staged")) && button("Delete…", remove),
  ];
}

/** @param {StagingReport} report */
function audienceCard(report) {
  const channels = Object.entries(report.by_channel).map(
    ([channel, number]) => `${count(number)} ${channel}`,
  );
  const shown = report.bad_rows.slice(0, BAD_ROWS_SHOWN);
  return card(
    "Audience",
    h(
      "p",
      {},
      h("span", "figure", people(report.reachable)),
      h("br"),
      muted("could be reached when it was staged"),
    ),
    Object.entries(report.unrenderable).map(([why, number]) =>
      notice("warn", `${people(number)} will be rejected: ${why}`),
    ),
    facts([
      [
        "Rows",
        `${count(report.rows)}: ${people(report.people)}, ${count(report.repeated)} repeated, ${count(report.bad)} bad`,
      ],
      [
        "Left out",
        `${count(report.opted_out)} opted out, ${count(report.unreachable)} with no usable address`,
      ],
      ["Addresses", channels.join(", ")],
      ["Variables", Object.keys(report.variables).join(", ")],
      [
        report.bad > shown.length ? "First bad rows" : "Bad rows",
        shown.length > 0 && shown.map((row) => h("p", {}, row)),
      ],
    ]),
  );
}

/** @param {Campaign} view @param {StagingReport} audience @param {CurvePoint[]} curve */
function handOver({ handed_over }, { reachable }, curve) {
  if (curve.length === 0)
    return card("Hand-over", empty("Nobody has been handed to a provider yet"));
  /** @type {[number, number][]} */
  const points = [[0, 0]];
  // In steps, so that a pause shows as one.
  for (const { seconds, people } of curve)
    points.push([seconds, points[points.length - 1][1]], [seconds, people]);
  const axes = { from: 0, to: curve[curve.length - 1].seconds, tick: span, top: reachable };
  const shares = Object.entries(handed_over).map(([name, seconds]) =>
    h(
      "li",
      {},
      muted(`${name.slice(1)}% `),
      seconds === null ? muted("not reached") : h("strong", {}, `in ${span(seconds)}`),
    ),
  );
  const title = "People handed to providers, by the time since the start";
  return card(
    "Hand-over",
    h("ul", "inline", shares),
    chart(title, [{ name: "People", tone: "good", points }], axes),
  );
}

/** @param {Sample[]} all */
function samples(all) {
  if (all.length === 0) return empty("Nobody in the audience can be reached");
  const drawn = all.map(({ user, channel, content, problem }) => {
    const caption = `${user ?? "No user id"} · ${channel}`;
    if (!content) return notice("warn", `${caption}: ${problem}`);
    return bubble(
      { ...content, body: (channel === "sms" && content.sms) || content.body },
      caption,
    );
  });
  return h("div", "bubbles", drawn);
}
