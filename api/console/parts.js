// The pieces that pages are made of.

import { h, svg } from "./dom.js";
import { count, label, moment, place, sentence, sum } from "./format.js";

/** @import { Child, Counts, Named } from "./types.js" */
/** @typedef {"good" | "warn" | "bad" | "busy" | "plain"} Tone */

/** @type {[Tone, string[]][]} */
const TONES = [
  ["good", ["accepted", "delivered", "opened", "done", "healthy", "requeued", "consent", "on"]],
  ["warn", ["deferred", "paused", "expired", "held", "armed", "opt_out", "off"]],
  ["bad", ["failed", "rejected", "down"]],
  ["busy", ["running", "staging", "scheduled", "in_flight"]],
];

/** @param {string} state */
const toneOf = (state) => TONES.find(([, states]) => states.includes(state))?.[0] ?? "plain";

/** @param {string} state */
export const badge = (state) => h("span", `badge ${toneOf(state)}`, label(state));
/** @param {Child[]} text */
export const muted = (...text) => h("span", "muted", text);
/** @param {string} at */
export const time = (at) => h("time", { datetime: at, title: at }, moment(at));
/** @param {string} page @param {Record<string, string>} query @param {Child} text */
export const link = (page, query, text) => h("a", { href: place(page, query) }, text);
export const loading = () => h("p", { class: "loading", role: "status" }, "Loading…");
/** @param {Tone} tone @param {Child[]} text */
export const notice = (tone, ...text) =>
  h("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, text);

/** @param {unknown} error @param {string} advice */
export function failure(error, advice = "") {
  const text = sentence(error instanceof Error ? error.message : String(error));
  return notice("bad", text, advice && ` ${advice}`);
}

/** @param {string} text @param {Child} advice */
export const empty = (text, advice = "") =>
  h("div", "empty", h("strong", {}, text), h("p", {}, advice));

/** @param {Child} title @param {Child} summary @param {Child[]} actions */
export function heading(title, summary, ...actions) {
  const words = h("div", {}, h("h1", { tabindex: -1 }, title), h("p", "muted", summary));
  return h("header", "heading", words, h("div", "actions", actions));
}

/** @param {Child} title @param {Child[]} content */
export const card = (title, ...content) =>
  h("section", "card", title && h("h2", {}, title), content);

/** @param {[name: string, value: string, note?: string][]} figures */
export function stats(figures) {
  const tiles = figures.map(([name, value, note]) =>
    h("div", "card", h("dt", {}, name), h("dd", "figure", value), note && h("dd", "muted", note)),
  );
  return h("dl", "stats", tiles);
}

/** Leaves out those that have no value. @param {[name: string, value: Child][]} pairs */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  return h(
    "dl",
    "facts",
    given.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/** @param {string[]} columns One that ends in `>` is aligned right. @param {Child[][]} rows */
export function table(columns, rows) {
  const align = columns.map((name) => (name.endsWith(">") ? "right" : null));
  const head = columns.map((name, at) =>
    h("th", { scope: "col", class: align[at] }, name.replace(">", "")),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((cell, at) => h("td", { class: align[at] }, cell)),
    ),
  );
  return h(
    "div",
    "scrolls",
    h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)),
  );
}

/** The cells that name a notification and its user. @param {Named} named */
export function whose({ service, id, user }) {
  return [
    id && link("search", { service, id }, `${service}/${id}`),
    user && link("search", { user }, user),
  ];
}

/** A bar of statuses, whose empty part is what is still queued. @param {Counts} counts */
export function statusBar(counts) {
  const total = Math.max(1, sum(Object.values(counts)));
  let start = 0;
  const settled = Object.entries(counts).filter(([status]) => status !== "queued");
  const parts = settled.map(([status, number]) => {
    start += number;
    return svg("rect", {
      class: toneOf(status),
      x: (start - number) / total,
      width: number / total,
      height: 1,
    });
  });
  return svg(
    "svg",
    { class: "bar", viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" },
    parts,
  );
}

/** @param {Counts} counts */
export function statusCounts(counts) {
  const each = Object.entries(counts).map(([status, number]) =>
    h("li", {}, badge(status), " ", h("strong", {}, count(number))),
  );
  return h("ul", "inline", each);
}
