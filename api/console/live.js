// Keeps a part of a page up to date.

import { h, patch } from "./dom.js";
import { failure, loading } from "./parts.js";

/** @import { Child } from "./types.js" */

/**
 * @template T
 * @typedef {object} Source
 * @property {() => Promise<T>} load
 * @property {AbortSignal} signal
 * @property {number} [every] Milliseconds from one answer to the next call. Absent: only once.
 */

/**
 * Gives a function that looks again at once. An answer to an earlier look is then dropped.
 * @template T
 * @param {Source<T>} source
 * @param {(latest: T | undefined, error?: unknown) => void} show
 */
export function watch({ load, signal, every }, show) {
  /** @type {T | undefined} */
  let latest;
  let looks = 0;
  /** @type {ReturnType<typeof setTimeout>} */
  let timer;

  async function look() {
    clearTimeout(timer);
    const own = ++looks;
    const [answer] = await Promise.allSettled([load()]);
    if (own !== looks || signal.aborted) return;
    if (every) timer = setTimeout(() => document.hidden || look(), every);
    if (answer.status === "fulfilled") show((latest = answer.value));
    else show(latest, answer.reason);
  }

  signal.addEventListener("abort", () => clearTimeout(timer));
  if (every)
    document.addEventListener("visibilitychange", () => document.hidden || look(), { signal });
  look();
  return look;
}

/**
 * An element that shows the latest answer, and says so when that is out of date.
 * @template T
 * @param {Source<T>} source
 * @param {(latest: T, refresh: () => Promise<void>) => Child} render
 */
export function live(source, render) {
  const [trouble, content] = [h("div"), h("div", "stack", loading())];
  const refresh = watch(source, (latest, error) => {
    const stale = latest === undefined ? "" : "What is shown may be out of date.";
    patch(trouble, error !== undefined && failure(error, stale));
    patch(content, latest !== undefined && render(latest, refresh));
  });
  return { element: h("div", "stack", trouble, content), refresh };
}
