// Records that could not be taken in: the list, one of them, and putting them back.

import { get, job } from "../api.js";
import { h } from "../dom.js";
import { count, place, why } from "../format.js";
import { button, confirmed, field, form, select, submit, toast } from "../forms.js";
import { live } from "../live.js";
import { badge, card, empty, facts, heading, link, muted, notice, table, time } from "../parts.js";
import { session } from "../session.js";

/** @import { DeadLetter, RequeueReport, Visit } from "../types.js" */

const MOST_SHOWN = 20_000;

/** @param {object} body */
async function requeue(body) {
  /** @param {RequeueReport} report */
  const progress = (report) => toast(notice("busy", `Requeued ${count(report.requeued)} so far…`));
  const { requeued, already, impossible } = await job(
    "requeues",
    { body, query: { by: session.name } },
    progress,
  );
  const others = [
    already > 0 && ` ${count(already)} had been requeued before.`,
    impossible > 0 && ` ${count(impossible)} cannot be: cut short, or not from a public topic.`,
  ];
  toast(notice(impossible ? "warn" : "good", `Requeued ${count(requeued)}.`, others));
}

/** @param {Visit} visit */
export function deadLetters({ query, signal }) {
  const { reason, before } = Object.fromEntries(query);
  /** @type {Record<string, string>} */
  const filter = reason ? { reason } : {};
  /** @returns {Promise<{letters: DeadLetter[], next: number | null}>} */
  const load = () => get(["dead"], { reason, before, limit: 50 });
  const list = live({ load, signal, every: 10_000 }, ({ letters, next }) => [
    letters.length
      ? table(["Letter", "When", "Why", "From", ""], letters.map(row))
      : empty(
          next === null ? "No dead letters" : "None on this page",
          "A record that cannot be read, or is not allowed, ends up here.",
        ),
    next !== null && link("dead", { ...filter, before: String(next) }, "Older letters"),
  ]);

  async function requeueAll() {
    const which = reason ? `every dead letter with the reason ${reason}` : "every dead letter";
    if (
      !(await confirmed(
        `Requeue ${which}?`,
        "Each goes back on its topic, and is sent if it is now in order.",
        "Requeue",
      ))
    )
      return;
    await requeue({ all: true, ...filter });
    await list.refresh();
  }

  const reasons = select("reason", Object.keys(session.vocabulary.reasons), {
    none: "Any",
    chosen: reason,
  });
  const narrow = form(
    "fields",
    (values) => location.assign(place("dead", values)),
    field("Reason", reasons),
    submit("Filter", { class: null }),
  );
  return [
    heading(
      "Dead letters",
      "Mend the cause, and then put them back.",
      button("Requeue all", requeueAll),
    ),
    card("", narrow, list.element),
  ];
}

/** @param {DeadLetter} letter */
function row({ number, at, reason, detail, topic, requeued }) {
  const cause = [h("p", {}, why(reason)), muted(detail)];
  return [
    link("letter", { number: String(number) }, `No. ${number}`),
    time(at),
    cause,
    topic,
    requeued && badge("requeued"),
  ];
}

/** @param {Visit} visit */
export function deadLetter({ query, signal }) {
  const number = query.get("number") ?? "";
  /** @returns {Promise<{letter: DeadLetter, text: string, hex: string}>} */
  const load = () => get(["dead", number]);
  const opened = live({ load, signal }, ({ letter, text, hex }, refresh) => {
    const isBinary = text.includes("\ufffd") || text.startsWith("\0");
    const again = () => requeue({ letters: [letter.number] }).then(refresh);
    return [
      card(
        why(letter.reason),
        facts([
          ["Detail", letter.detail],
          ["When", time(letter.at)],
          ["From", `${letter.topic}, partition ${letter.partition}, offset ${letter.offset}`],
          ["Size", `${count(letter.bytes)} bytes${letter.cut ? ", cut short" : ""}`],
        ]),
        h(
          "div",
          "actions",
          letter.requeued ? badge("requeued") : button("Requeue", again, { class: "primary" }),
        ),
      ),
      card("As it came", excerpt(text)),
      isBinary && card("In hexadecimal", excerpt(hex)),
    ];
  });
  return [heading(`Dead letter ${number}`, link("dead", {}, "All dead letters")), opened.element];
}

/** @param {string} text */
function excerpt(text) {
  return [
    h("pre", {}, text.slice(0, MOST_SHOWN)),
    text.length > MOST_SHOWN && muted("This is only its start."),
  ];
}
