// A line chart. Its labels are HTML, so that they keep their size at any width.

import { h, svg } from "./dom.js";
import { short } from "./format.js";

/** @typedef {{name: string, tone: string, points: [x: number, y: number][]}} Series */

const SIZE = 1000;

/** The least round number that is as large, and whose half is whole. @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 10)));
  return power * ([1, 2, 3, 4, 5, 6, 8].find((step) => step * power >= value) ?? 10);
}

/**
 * @param {string} title For those who cannot see it.
 * @param {Series[]} series
 * @param {{from: number, to: number, tick: (x: number) => string, top?: number}} axes
 */
export function chart(title, series, { from, to, tick, top: least = 0 }) {
  const top = roundUp(Math.max(least, ...series.flatMap(({ points }) => points.map(([, y]) => y))));
  /** @param {[number, number]} point */
  const at = ([x, y]) =>
    `${(((x - from) / (to - from)) * SIZE).toFixed(1)},${((1 - y / top) * SIZE).toFixed(1)}`;

  const grid = svg("path", {
    d: [0, 0.5, 1].map((share) => `M0,${share * SIZE}H${SIZE}`).join(""),
  });
  const drawn = series.filter(({ points }) => points.length > 0).reverse();
  const lines = drawn.map(({ tone, points }) => {
    const line = points.map(at).join(" ");
    const floor = `${at([points[points.length - 1][0], 0])} ${at([points[0][0], 0])}`;
    return svg(
      "g",
      { class: tone },
      svg("polygon", { points: `${line} ${floor}` }),
      svg("polyline", { points: line }),
    );
  });
  const frame = {
    viewBox: `0 0 ${SIZE} ${SIZE}`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": title,
  };
  return h(
    "figure",
    "chart",
    h(
      "div",
      "y",
      [top, top / 2, 0].map((y) => h("span", {}, short(y))),
    ),
    svg("svg", frame, grid, lines),
    h(
      "div",
      "x",
      [from, (from + to) / 2, to].map((x) => h("span", {}, tick(x))),
    ),
    series.length > 1 &&
      h(
        "figcaption",
        {},
        series.map(({ name, tone }) => h("span", tone, name)),
      ),
  );
}
