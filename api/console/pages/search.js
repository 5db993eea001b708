// Finds a user's notifications, or one by its id, and tells what became of each.

import { get, nullIfMissing } from "../api.js";
import { h } from "../dom.js";
import { count, place, why } from "../format.js";
import { field, form, input, submit } from "../forms.js";
import { live } from "../live.js";
import { badge, card, empty, heading, link, muted, time } from "../parts.js";
import { session } from "../session.js";

/** @import { Notification, Receipt, Visit } from "../types.js" */

const MOST_RECEIPTS = 200;
const KEPT = "The store runs a little behind, and forgets after its retention.";

/** @param {Visit} visit */
export function search({ query, signal }) {
  const { user, id, service = session.service ?? "", cursor } = Object.fromEntries(query);
  const go = (/** @type {Record<string, string>} */ values) =>
    location.assign(place("search", values));
  const byUser = form(
    "fields",
    go,
    field("User", input("user", { required: true, value: user })),
    submit("Find user"),
  );
  const byId = form(
    "fields",
    go,
    field(
      "Service",
      input("service", { required: true, value: service, readonly: session.service !== null }),
    ),
    field("Id", input("id", { required: true, value: id })),
    submit("Find id"),
  );
  /** @type {HTMLElement} */
  let found = card(
    "",
    empty("Who, or what, are you looking for?", "Give a user, or a notification's service and id."),
  );
  if (user) found = history(user, cursor, signal);
  else if (id) found = one(service, id, signal);
  return [
    heading("Search", "What was sent to someone, and why anything was not."),
    h("div", "columns", card("", byUser), card("", byId)),
    found,
  ];
}

/** @param {string} user @param {string | undefined} cursor @param {AbortSignal} signal */
function history(user, cursor, signal) {
  /** @returns {Promise<{notifications: Notification[], next: string | null}>} */
  const load = () => get(["users", user, "notifications"], { cursor, limit: 20 });
  return live({ load, signal, every: 3000 }, ({ notifications, next }) => [
    notifications.map(timeline),
    notifications.length === 0 &&
      card("", empty(next ? "Nothing on this page" : `Nothing found for ${user}`, KEPT)),
    h(
      "p",
      "actions",
      next && link("search", { user, cursor: next }, "Older notifications"),
      link("suppressions", { user }, "This user's opt-outs"),
    ),
  ]).element;
}

/** @param {string} service @param {string} id @param {AbortSignal} signal */
function one(service, id, signal) {
  const load = () => get(["notifications", service, id]).catch(nullIfMissing);
  return live({ load, signal, every: 3000 }, (found) =>
    found ? timeline(found) : card("", empty(`Nothing found for ${service}/${id}`, KEPT)),
  ).element;
}

/** @param {Notification} notification */
function timeline({ service, id, campaign, category, lane, status, taken_at, receipts }) {
  const name = campaign ? link("campaign", { name: campaign }, campaign) : `${service}/${id}`;
  const start = h(
    "li",
    {},
    time(taken_at),
    badge("taken_in"),
    muted(`${category}, on the ${lane} lane`),
  );
  const more = receipts.length - MOST_RECEIPTS;
  return card(
    [name, " ", badge(status)],
    h("ol", "timeline", start, receipts.slice(0, MOST_RECEIPTS).map(step)),
    more > 0 && muted(`And ${count(more)} later receipts. Search for a user to see theirs.`),
  );
}

/** @param {Receipt} receipt */
function step({ at, status, reason, detail, user, channel, provider, attempt, until }) {
  const details = [
    user && `to ${user}`,
    provider && `by ${provider} (${channel})`,
    attempt > 1 && `attempt ${attempt}`,
    detail,
  ];
  const words = h(
    "div",
    {},
    reason && h("p", {}, why(reason), until && ["; next due ", time(until)]),
    muted(details.filter(Boolean).join(" · ")),
  );
  return h("li", {}, time(at), badge(status), words);
}
