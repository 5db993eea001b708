// Shows what one user or address has opted out of, and adds and lifts opt-outs.

import { call, get, lines } from "../api.js";
import { h } from "../dom.js";
import { place } from "../format.js";
import { button, field, form, input, select, submit, toast } from "../forms.js";
import { live } from "../live.js";
import { badge, card, empty, heading, muted, notice, table, time } from "../parts.js";
import { session } from "../session.js";

/** @import { Choice, Preference, Visit } from "../types.js" */

const MOST_CHOICES = 100;
const source = () => `console: ${session.name}`.slice(0, 80);

/** @param {Visit} visit */
export function suppressions({ query, signal }) {
  const { user, address } = Object.fromEntries(query);
  const go = (/** @type {Record<string, string>} */ values) =>
    location.assign(place("suppressions", values));
  const anAddress = input("address", {
    required: true,
    value: address,
    placeholder: "Email, phone number or token",
  });
  return [
    heading(
      "Suppressions",
      "Opt-outs hold for every service. Transactional categories ignore them.",
    ),
    h(
      "div",
      "columns",
      card(
        "",
        form(
          "fields",
          go,
          field("User", input("user", { required: true, value: user })),
          submit("Look up user"),
        ),
      ),
      card("", form("fields", go, field("Address", anAddress), submit("Look up address"))),
    ),
    user || address
      ? subject(user ? { user } : { address }, signal)
      : card("", empty("Look someone up", "You can then add or lift their opt-outs.")),
  ];
}

/** @param {{user?: string, address?: string}} who @param {AbortSignal} signal */
function subject(who, signal) {
  const { user } = who;
  async function choices() {
    /** @type {Choice[]} */
    const all = [];
    for await (const choice of lines("GET", ["choices"], { query: who, signal })) all.push(choice);
    return all.slice(-MOST_CHOICES).reverse();
  }
  const trail = live({ load: choices, signal }, trailTable);
  const settings = user
    ? live({ load: () => get(["users", user, "preferences"]), signal }, ({ preferences }) =>
        preferenceTable(user, preferences, refresh),
      )
    : null;

  async function refresh() {
    await Promise.all([trail.refresh(), settings?.refresh()]);
  }

  /** @param {Record<string, string>} values */
  async function change({ method, ...scope }) {
    await call(method, ["suppressions"], { body: { ...who, ...scope, source: source() } });
    await refresh();
    toast(
      notice(
        "good",
        method === "POST"
          ? "The opt-out is in force."
          : "There is now no opt-out of exactly that scope.",
      ),
    );
  }

  const { categories, channels } = session.vocabulary;
  const editor = form(
    "fields",
    change,
    field("Category", select("category", Object.keys(categories), { none: "Every category" })),
    field("Channel", select("channel", ["push", ...channels], { none: "Every channel" })),
    submit("Add opt-out", { name: "method", value: "POST" }),
    submit("Lift opt-out", { name: "method", value: "DELETE", class: null }),
  );
  const advice = user ? "" : " For every category and channel, it also clears a dead mark.";
  return [
    settings && card(`What ${user} would get`, settings.element),
    card(
      "Add or lift",
      muted("A lift takes back the opt-out of exactly the scope that you choose.", advice),
      editor,
    ),
    card("Audit trail", trail.element),
  ];
}

/** @param {string} user @param {Preference[]} preferences @param {() => unknown} then */
function preferenceTable(user, preferences, then) {
  const rows = preferences.map(({ category, channel, enabled, locked, opt_in }) => {
    const verb = enabled ? "Turn off" : "Turn on";
    const body = { preferences: [{ category, channel, enabled: !enabled }], source: source() };
    const turn = () => call("PATCH", ["users", user, "preferences"], { body }).then(then);
    return [
      [category, opt_in && muted(" needs consent")],
      channel,
      badge(enabled ? "on" : "off"),
      locked
        ? muted("Transactional")
        : button(verb, turn, { class: "small", "aria-label": `${verb} ${category} by ${channel}` }),
    ];
  });
  return table(["Category", "Channel", "State", ">"], rows);
}

/** @param {Choice[]} choices */
function trailTable(choices) {
  if (choices.length === 0)
    return empty("No choices on record", "Every opt-out, consent and lift appears here.");
  return table(
    ["When", "Choice", "Category", "Channel", "Key", "Source"],
    choices.map((it) => [
      time(it.at),
      badge(it.choice),
      it.category ?? muted("every"),
      it.channel ?? muted("every"),
      it.by,
      it.source,
    ]),
  );
}
