// What a campaign's own page and its button's page both say of it.

import { call } from "../api.js";
import { h } from "../dom.js";
import { count, rate, span } from "../format.js";
import { card, facts, muted, notice, statusBar, statusCounts, time } from "../parts.js";
import { session } from "../session.js";

/** @import { Campaign, Child, Content } from "../types.js" */

/** @param {string} name @param {string} verb @param {object} details @returns {Promise<Campaign>} */
export function command(name, verb, details = {}) {
  return call("POST", ["campaigns", name, verb], { body: { ...details, by: session.name } });
}

/** @param {Campaign} campaign */
export function firedBy({ state, fired_by, fired_at, starts_at }) {
  if (!fired_by || !fired_at) return null;
  const who = h("strong", {}, fired_by);
  if (state === "scheduled" && starts_at)
    return notice("busy", "Scheduled by ", who, " for ", time(starts_at));
  return notice("busy", "Fired by ", who, " on ", time(fired_at));
}

/** @param {Campaign} campaign */
export function readiness({ state, ready, not_ready }) {
  if (state !== "armed") return null;
  if (ready) return notice("good", h("strong", {}, "Ready."), " Every worker has reported.");
  return notice(
    "warn",
    h("strong", {}, "Not ready yet."),
    not_ready.map((why) => [h("br"), why]),
  );
}

/** @param {Campaign} campaign */
export function forecast({ forecast, audience, pace, ramp, braked_to, fired_at }) {
  if (!forecast || !audience) return null;
  const quotas = Object.entries(forecast.quota_seconds).map(
    ([name, seconds]) => `${name}: ${span(seconds)}`,
  );
  return card(
    "Forecast",
    forecast.limited_by
      ? h(
          "p",
          {},
          h("span", "figure", `At least ${span(forecast.seconds)}`),
          h("br"),
          muted(fired_at && "for what is left, ", `because of ${forecast.limited_by}`),
        )
      : h("p", {}, "No pace or quota holds it back."),
    forecast.outlasts_lifetime &&
      notice("warn", "That outlasts its lifetime, so some would expire."),
    facts([
      ["Reachable", `${count(audience.reachable)} of ${count(audience.people)}`],
      ["Pace", pace + (ramp ? `, after a ramp of ${ramp}` : "")],
      ["Health URL", braked_to !== null && `holds it to ${rate(braked_to)}`],
      ["Quotas alone", quotas.join(", ")],
    ]),
  );
}

/** @param {Campaign} campaign */
export function progress({ counts, state, rate: perSecond }) {
  const title = ["Progress", state === "running" && muted(` ${rate(perSecond)}`)];
  return card(title, statusBar(counts), statusCounts(counts));
}

/** A message, drawn as a phone shows one. @param {Content} content @param {Child} caption */
export function bubble({ title, body }, caption) {
  const words =
    title || body
      ? [h("strong", {}, title), h("p", {}, body)]
      : muted("No title or body of its own");
  return h("div", "bubble", h("small", {}, caption), words);
}
