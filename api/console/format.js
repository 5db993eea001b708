// Numbers, times and names, as people read them.

import { session } from "./session.js";

const EXACT = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const MOMENT = new Intl.DateTimeFormat("en", {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

/** @param {number} number */
export const count = (number) => EXACT.format(number);
/** @param {number} number */
export const short = (number) => SHORT.format(number);
/** @param {number} perSecond */
export const rate = (perSecond) => `${perSecond < 10 ? +perSecond.toFixed(1) : count(perSecond)}/s`;
/** @param {string} time */
export const moment = (time) => MOMENT.format(new Date(time));
/** @param {number} number */
export const people = (number) => `${count(number)} ${number === 1 ? "person" : "people"}`;
/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
/** @param {string} name Such as `in_flight`. */
export const label = (name) => sentence(name.replaceAll("_", " "));
/** @param {string} reason */
export const why = (reason) => sentence(session.vocabulary.reasons[reason] ?? reason);
/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** @param {number} seconds */
export function span(seconds) {
  if (seconds > 0 && seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${+seconds.toFixed(1)} s`;
  if (seconds < 7200) return `${+(seconds / 60).toFixed(1)} min`;
  return `${+(seconds / 3600).toFixed(1)} h`;
}

/** The address of a page. @param {string} page @param {Record<string, string>} query */
export function place(page, query = {}) {
  const search = String(new URLSearchParams(query));
  return `#/${page}${search && "?"}${search}`;
}
