// The page of an armed campaign. The button is made once, and nothing that changes comes before it.

import { get, Refusal } from "../api.js";
import { h, patch, replace } from "../dom.js";
import { label, people } from "../format.js";
import { watch } from "../live.js";
import { card, failure, heading, link, loading, notice } from "../parts.js";
import { redButton } from "../red-button.js";
import { bubble, command, firedBy, forecast, progress, readiness } from "./campaign-facts.js";

/** @import { Campaign, Visit } from "../types.js" */

/** The second half of a double tap on whatever led here must not fire. */
const SETTLE_MS = 700;

/** @param {Visit} visit */
export function fire({ query, signal }) {
  const name = query.get("name") ?? "";
  const [outcome, beside] = [h("div"), h("div", "stack", loading())];

  // Every press is sent, even while an earlier one hangs: the server lets only the first count.
  const button = redButton(async () => {
    replace(outcome, notice("busy", "Firing…"));
    try {
      const view = await command(name, "fire");
      replace(
        outcome,
        view.already_fired &&
          notice("plain", "It had been fired already, so that press sent nothing more."),
      );
      show(view);
    } catch (error) {
      const refused = error instanceof Refusal && error.status < 500;
      replace(outcome, failure(error, refused ? "" : "Press again: it cannot send twice."));
    }
    refresh();
  });

  /** @param {Campaign | undefined} view @param {unknown} [error] */
  function show(view, error) {
    const isGone = error instanceof Refusal && error.status === 404;
    const trouble =
      error !== undefined &&
      failure(error, view && !isGone ? "What is shown may be out of date." : "");
    if (!view || isGone) {
      button.show(false, "", "");
      return patch(beside, trouble);
    }
    const { state, fired_by, audience, content, service, category } = view;
    if (state === "armed") button.show(true, "Fire", `to ${people(audience?.reachable ?? 0)}`);
    else if (fired_by && state !== "scheduled") button.show(false, "Fired", `by ${fired_by}`);
    else button.show(false, label(state), "It is not armed");
    patch(beside, [
      trouble,
      firedBy(view) ?? readiness(view),
      fired_by && progress(view),
      forecast(view),
      card("Message", bubble(content, `${service} · ${category}`)),
    ]);
  }

  const settled = new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
  const load = () => settled.then(() => get(["campaigns", name]));
  const refresh = watch({ load, signal, every: 500 }, show);
  const top = heading(name, [
    "It fires as you let go. ",
    link("campaign", { name }, "Details and controls"),
  ]);
  return h("div", "fire", top, button.element, h("div", "stack", outcome, beside));
}
