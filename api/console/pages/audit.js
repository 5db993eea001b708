// Proves from the log that a period or a campaign is accounted for.

import { job } from "../api.js";
import { h, replace } from "../dom.js";
import { count, sentence, sum } from "../format.js";
import { field, form, input, instant, submit } from "../forms.js";
import {
  card,
  heading,
  muted,
  notice,
  stats,
  statusBar,
  statusCounts,
  table,
  time,
  whose,
} from "../parts.js";
import { session } from "../session.js";

/** @import { AuditReport, Visit } from "../types.js" */

/** @param {Visit} visit */
export function audit({ query, signal }) {
  const result = h("div", "stack");
  /** @param {{taken_in: number}} soFar */
  const progress = ({ taken_in }) =>
    replace(result, notice("busy", `Reading the log: ${count(taken_in)} so far…`));

  /** @param {Record<string, string>} values */
  async function run({ since, until, campaign }) {
    progress({ taken_in: 0 });
    const body = { campaign, since: instant(since), until: instant(until) };
    const found = job("audits", { body, signal }, (/** @type {AuditReport} */ soFar) =>
      progress(soFar),
    );
    replace(result, report(await found.finally(() => replace(result))));
  }

  const questions = form(
    "fields",
    run,
    field("Since", input("since", { type: "datetime-local" })),
    field("Until", input("until", { type: "datetime-local" })),
    field("Or a campaign", input("campaign", { value: query.get("campaign") })),
    submit("Run audit"),
  );
  return [
    heading("Audit", "Check, from the log itself, that everything taken in is accounted for."),
    card(
      "",
      questions,
      muted(
        "With nothing filled in, it covers the last 24 hours. What is still on its way counts as missing.",
      ),
    ),
    result,
  ];
}

/** @param {AuditReport} report */
function report({ since, until, taken_in, by_status, dead_letters, receipts, missing, named }) {
  const gaps = sum(Object.values(missing));
  const rows = named.map((it) => [...whose(it), sentence(session.vocabulary.gaps[it.gap])]);
  const verdict = gaps ? `${count(gaps)} not accounted for` : "Everything is accounted for";
  return [
    notice(
      gaps ? "bad" : "good",
      h("strong", {}, verdict),
      ", from ",
      time(since),
      " to ",
      time(until),
      ".",
    ),
    stats([
      ["Taken in", count(taken_in)],
      ["Receipts", count(receipts)],
      ["Dead letters", count(dead_letters)],
      ["Missing", count(gaps)],
    ]),
    taken_in > 0 && card("By status", statusBar(by_status), statusCounts(by_status)),
    gaps > 0 &&
      card("The first that are missing", table(["Notification", "User", "What is wrong"], rows)),
  ];
}
