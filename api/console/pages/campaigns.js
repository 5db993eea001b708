// Every campaign that the key may see.

import { get } from "../api.js";
import { h } from "../dom.js";
import { count, place } from "../format.js";
import { live } from "../live.js";
import { badge, card, empty, heading, link, muted, statusBar, table, time } from "../parts.js";

/** @import { Campaign, Visit } from "../types.js" */

/** @param {Visit} visit */
export function campaigns({ signal }) {
  const list = live({ load: () => get(["campaigns"]), signal, every: 2000 }, ({ campaigns }) =>
    campaigns.length
      ? table(["Campaign", "State", "Progress", "People>", "Created>"], campaigns.map(row))
      : empty(
          "No campaigns yet",
          "Upload a list, see the message as people will get it, and then fire.",
        ),
  );
  const create = h("a", { class: "button primary", href: place("new-campaign") }, "New campaign");
  return [
    heading("Campaigns", "One message to a list of any size.", create),
    card("", list.element),
  ];
}

/** @param {Campaign} campaign */
function row({ name, service, category, state, counts, audience, created_at }) {
  return [
    [h("p", {}, link("campaign", { name }, name)), muted(`${service} · ${category}`)],
    [badge(state), state === "armed" && [" ", link("fire", { name }, "Open the button")]],
    statusBar(counts),
    audience && count(audience.people),
    time(created_at),
  ];
}
