// Pausing and resuming a provider, channel, lane or service.

import { call, get } from "../api.js";
import { h } from "../dom.js";
import { button, field, form, input, select, submit } from "../forms.js";
import { live } from "../live.js";
import { card, empty, muted, time } from "../parts.js";
import { session } from "../session.js";

/** @import { Pause } from "../types.js" */

/** @param {string} kind @param {string} name @param {boolean} paused */
function setPaused(kind, name, paused) {
  return call(paused ? "PUT" : "DELETE", ["pauses", kind, name], { query: { by: session.name } });
}

/** @param {string} kind @param {string} name @param {boolean} paused @param {() => unknown} then */
export function pauseButton(kind, name, paused, then) {
  const verb = paused ? "Resume" : "Pause";
  const attributes = { class: "small", "aria-label": `${verb} ${kind} ${name}` };
  return button(verb, () => setPaused(kind, name, !paused).then(then), attributes);
}

/** @param {AbortSignal} signal @param {() => unknown} changed */
export function pauses(signal, changed) {
  /** @param {Pause} pause */
  function row({ scope, by, at }) {
    const [[kind, name]] = Object.entries(scope);
    const words = h("span", {}, h("strong", {}, `${kind} ${name}`), muted(` by ${by}, `, time(at)));
    return h("li", {}, words, pauseButton(kind, name, true, changed));
  }

  const list = live(
    { load: () => get(["pauses"]), signal, every: 2000 },
    (/** @type {Pause[]} */ all) =>
      all.length
        ? h("ul", "rows", all.map(row))
        : empty("Nothing is paused", "A pause holds messages back on every worker."),
  );
  const add = form(
    "fields",
    ({ kind, name = "" }) => setPaused(kind, name, true).then(changed),
    field("Kind", select("kind", ["lane", "channel", "service", "provider"])),
    field("Name", input("name", { required: true, placeholder: "bulk" })),
    submit("Pause"),
  );
  return { element: card("Pauses", list.element, add), refresh: list.refresh };
}
