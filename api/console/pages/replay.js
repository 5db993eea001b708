// Sends again what did not go out. Only what a dry run has shown can be executed.

import { job } from "../api.js";
import { h, replace } from "../dom.js";
import { count, people, sentence, sum } from "../format.js";
import { field, form, input, instant, select, submit } from "../forms.js";
import { card, facts, heading, muted, notice, stats, table, whose } from "../parts.js";
import { session } from "../session.js";

/** @import { ReplayReport, Visit } from "../types.js" */

/** @param {Visit} visit */
export function replay({ query, signal }) {
  const result = h("div", "stack");
  const { statuses, reasons } = session.vocabulary;

  /** @param {object} body @param {string} doing */
  async function run(body, doing) {
    const progress = h("div", {}, notice("busy", `${doing}…`));
    /** @param {ReplayReport} soFar */
    const show = ({ replayed }) =>
      replace(
        progress,
        notice("busy", `${doing}: ${people(replayed)} so far. Leaving this page stops it.`),
      );
    result.prepend(progress);
    questions.inert = true;
    return job("replays", { body, signal, query: { by: session.name } }, show).finally(() => {
      progress.remove();
      questions.inert = false;
    });
  }

  /** @param {Record<string, string>} values */
  async function dryRun({ since, until, partition, first_offset, last_offset, ...rest }) {
    const numbers = Object.entries({ partition, first_offset, last_offset }).filter(
      ([, text]) => text,
    );
    const range = Object.fromEntries(numbers.map(([name, text]) => [name, Number(text)]));
    const body = { ...rest, ...range, since: instant(since), until: instant(until) };
    replace(result);
    const planned = await run(body, "Reading the log");

    async function execute() {
      const done = await run({ ...body, execute: true }, "Replaying");
      replace(result, notice("good", `Replayed to ${people(done.replayed)}.`), report(done));
    }
    const offer = planned.replayed > 0 && submit(`Replay to ${people(planned.replayed)}`);
    const verdict = offer ? "Nothing has been sent yet." : "There is nothing to replay.";
    replace(
      result,
      card("Dry run", form("stack", execute, muted(verdict), h("div", "actions", offer))),
      report(planned),
    );
  }

  const number = { type: "number", min: 0 };
  const questions = form(
    "grid",
    dryRun,
    field("Status", select("status", statuses, { none: "Any", chosen: "failed" })),
    field("Reason", select("reason", Object.keys(reasons), { none: "Any" })),
    field("Service", input("service")),
    field("Provider", input("provider")),
    field("Campaign", input("campaign", { value: query.get("campaign") })),
    field("Taken in since", input("since", { type: "datetime-local" })),
    field("Until", input("until", { type: "datetime-local" })),
    field("Rate", input("rate", { placeholder: "1000/s" })),
    field("Topic", input("topic", { placeholder: "send.normal" })),
    field("Partition", input("partition", number)),
    field("First offset", input("first_offset", number)),
    field("Last offset", input("last_offset", number)),
    h("div", "actions wide", submit("Dry run")),
  );
  // The dry run no longer says what these fields would send.
  questions.addEventListener("input", () => replace(result));
  return [
    heading("Replay", "Send again what did not go out. What a provider has accepted is skipped."),
    card("", questions),
    result,
  ];
}

/** @param {ReplayReport} report */
function report({ executed, replayed, skipped, named }) {
  const words = (/** @type {string} */ skip) => sentence(session.vocabulary.skips[skip]);
  const verb = executed ? "Replayed" : "Would be replayed";
  const rows = named.map((it) => [...whose(it), it.skipped ? muted(words(it.skipped)) : verb]);
  const causes = Object.entries(skipped);
  return [
    stats([
      [verb, count(replayed)],
      ["Skipped", count(sum(Object.values(skipped)))],
    ]),
    causes.length > 0 &&
      card(
        "Why some are skipped",
        facts(causes.map(([skip, number]) => [count(number), words(skip)])),
      ),
    rows.length > 0 &&
      card("The first of each kind", table(["Notification", "User", "Outcome"], rows)),
  ];
}
