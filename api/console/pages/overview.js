// How the whole cluster stands, second by second.

import { get } from "../api.js";
import { chart } from "../chart.js";
import { h, patch } from "../dom.js";
import { count, label, rate, span, sum } from "../format.js";
import { live } from "../live.js";
import { badge, card, empty, heading, muted, stats, table, time } from "../parts.js";
import { pauseButton, pauses } from "./pauses.js";

/** @import { Backlog, Deed, Provider, Visit } from "../types.js" */

/** The charts grow from the first of these spans to the second, in seconds. */
const [NARROWEST, WIDEST] = [60, 300];

/** @param {Visit} visit */
export function overview({ signal }) {
  /** @type {{at: number, values: Record<string, number>}[]} */
  let history = [];

  async function load() {
    /** @type {[Provider[], Backlog[]]} */
    const [providers, lag] = await Promise.all([get(["providers"]), get(["lag"])]);
    const [at, values] = [Date.now() / 1000, measure(providers, lag)];
    history = [...history.filter((sample) => sample.at > at - WIDEST), { at, values }];
    return { providers, lag, at, values };
  }

  /** @param {string} title @param {number} now @param {Record<string, string>} tones By value. */
  function recent(title, now, tones) {
    const series = Object.entries(tones).map(([name, tone]) => ({
      name: label(name),
      tone,
      points: history.map(
        ({ at, values }) => /** @type {[number, number]} */ ([at - now, values[name]]),
      ),
    }));
    const from = Math.min(-NARROWEST, history[0].at - now);
    const tick = (/** @type {number} */ x) => (x < 0 ? `${span(Math.round(-x))} ago` : "now");
    return card(title, chart(title, series, { from, to: 0, tick }));
  }

  // It goes last, since its height changes all the time and would move buttons.
  const backlog = h("div");
  const cluster = live({ load, signal, every: 1000 }, ({ providers, lag, at, values }) => {
    patch(backlog, card("Lag", lagTable(lag)));
    const oldest = Math.max(0, ...lag.filter(isWaiting).map((row) => row.age_seconds));
    const healthy = providers.filter((provider) => health(provider) === "healthy").length;
    return [
      stats([
        ["Accepted", rate(values.accepted), "by all providers"],
        ["Failed", rate(values.failed), `${rate(values.deferred)} deferred`],
        [
          "Waiting",
          count(sum(lag.filter(isWaiting).map((row) => row.notifications))),
          oldest ? `the oldest for ${span(oldest)}` : "nothing is overdue",
        ],
        ["Providers", `${healthy} of ${providers.length}`, "healthy"],
      ]),
      h(
        "div",
        "columns",
        recent("Sends a second", at, { accepted: "good", deferred: "warn", failed: "bad" }),
        recent("Waiting, by lane", at, { bulk: "busy", normal: "plain", urgent: "bad" }),
      ),
      card("Providers", providerTable(providers, refresh)),
    ];
  });
  const deeds = live(
    { load: () => get(["actions"], { limit: 8 }), signal, every: 10_000 },
    deedList,
  );
  const paused = pauses(signal, refresh);

  async function refresh() {
    await Promise.all([cluster.refresh(), deeds.refresh(), paused.refresh()]);
  }

  return [
    heading("Overview", "Live, over every worker."),
    cluster.element,
    h("div", "columns", paused.element, card("Recent actions", deeds.element)),
    backlog,
  ];
}

/** Whether it is due and not yet sent. @param {Backlog} row */
const isWaiting = (row) =>
  row.state === "waiting" && !["callbacks", "receipts", "store"].includes(row.stage);

/** @param {Provider[]} providers @param {Backlog[]} lag @returns {Record<string, number>} */
function measure(providers, lag) {
  /** @param {keyof Provider["throughput"]} kind */
  const sends = (kind) => sum(providers.map(({ throughput }) => throughput[kind]));
  /** @param {string} lane */
  const waiting = (lane) =>
    sum(lag.filter((row) => isWaiting(row) && row.lane === lane).map((row) => row.notifications));
  return {
    accepted: sends("accepted"),
    deferred: sends("deferred"),
    failed: sends("failed"),
    urgent: waiting("urgent"),
    normal: waiting("normal"),
    bulk: waiting("bulk"),
  };
}

/** @param {Provider} provider */
function health({ paused, down, held_until }) {
  if (paused) return "paused";
  if (down) return "down";
  return held_until ? "held" : "healthy";
}

/** @param {Provider[]} providers @param {() => Promise<void>} refresh */
function providerTable(providers, refresh) {
  if (providers.length === 0)
    return empty("No providers", "Nothing is sent until the configuration has one.");
  return table(
    ["Provider", "Health", "Accepted>", "Deferred>", "Failed>", "Quota>", ">"],
    providers.map((it) => [
      [h("strong", {}, it.name), muted(` ${it.channel}`, it.standby && ", standby")],
      [badge(health(it)), it.held_until && muted(" until ", time(it.held_until))],
      rate(it.throughput.accepted),
      rate(it.throughput.deferred),
      rate(it.throughput.failed),
      it.quota === "max" ? muted("none") : it.quota,
      pauseButton("provider", it.name, it.paused, refresh),
    ]),
  );
}

/** @param {Backlog[]} lag */
function lagTable(lag) {
  const rows = lag.filter((row) => row.notifications > 0);
  if (rows.length === 0) return empty("Nothing is waiting", "Every stage has caught up.");
  return table(
    ["Stage", "Provider", "Lane", "State", "Notifications>", "Oldest>"],
    rows.map((row) => [
      label(row.stage),
      row.provider,
      row.lane,
      badge(row.state),
      count(row.notifications),
      row.age_seconds > 0 && span(row.age_seconds),
    ]),
  );
}

/** @param {Deed[]} deeds */
function deedList(deeds) {
  if (deeds.length === 0)
    return empty("No actions yet", "Pauses, replays and campaigns' commands are recorded here.");
  return h(
    "ul",
    "rows",
    deeds.map(({ by, what, at }) =>
      h("li", {}, h("span", {}, h("strong", {}, by), ` ${what}`), time(at)),
    ),
  );
}
