// The button that fires a campaign. It takes a press on exactly the square that it draws.

import { h } from "./dom.js";

/**
 * It acts when it is let go, so a finger may rest on it for any time, or slide off.
 * @param {() => void} fire
 */
export function redButton(fire) {
  const [word, note] = [h("strong"), h("span")];
  const element = h("button", { type: "button", class: "red-button", disabled: true }, word, note);
  /** @type {Set<number>} */
  const fingers = new Set();

  /** A phone hands a button the touches that are merely near it. @param {PointerEvent} event */
  function isInside({ clientX: x, clientY: y }) {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    return x >= left && x < right && y >= top && y < bottom;
  }

  /** Says whether this finger was holding it. @param {PointerEvent} event */
  function letGo({ pointerId }) {
    const held = fingers.delete(pointerId);
    element.classList.toggle("held", fingers.size > 0);
    return held;
  }

  element.addEventListener("pointerdown", (event) => {
    if (element.disabled || event.button !== 0 || event.ctrlKey || !isInside(event)) return;
    fingers.add(event.pointerId);
    element.classList.add("held");
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointerup", (event) => {
    if (letGo(event) && isInside(event) && !element.disabled) fire();
  });
  element.addEventListener("pointercancel", letGo);
  element.addEventListener("contextmenu", (event) => event.preventDefault());
  // From the keyboard or a screen reader.
  element.addEventListener("click", (event) => event.detail === 0 && fire());

  return {
    element,
    /** @param {boolean} armed @param {string} big @param {string} small */
    show(armed, big, small) {
      element.disabled = !armed;
      if (word.textContent !== big) word.textContent = big;
      if (note.textContent !== small) note.textContent = small;
    },
  };
}
