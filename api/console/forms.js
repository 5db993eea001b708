// Forms, and buttons that call the API.

import { h, replace } from "./dom.js";
import { failure } from "./parts.js";

/** @import { Child } from "./types.js" */
/** @import { Attributes } from "./dom.js" */

const TOAST_MS = 8000;

/** @param {string} title @param {HTMLElement} control @param {string} [hint] */
export function field(title, control, hint) {
  return h(
    "div",
    "field",
    h("label", {}, h("span", {}, title), control),
    hint && h("small", {}, hint),
  );
}

/** @param {string} name @param {Attributes} attributes */
export function input(name, attributes = {}) {
  return h("input", {
    name,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    ...attributes,
  });
}

/**
 * @param {string} name @param {string[]} values
 * @param {{none?: string, chosen?: string}} options `none` is the text for choosing nothing.
 */
export function select(name, values, { none, chosen } = {}) {
  const options = values.map((value) => h("option", { value, selected: value === chosen }, value));
  return h("select", { name }, none && h("option", { value: "" }, none), options);
}

/** @param {string} text @param {Attributes} attributes */
export const submit = (text, attributes = {}) =>
  h("button", { class: "primary", ...attributes }, text);

/** @param {string | undefined} local The value of a `datetime-local` field. */
export const instant = (local) => local && new Date(local).toISOString();

/** Runs one call at a time. Disabling the control instead would take the focus away. */
async function whileBusy(/** @type {HTMLElement} */ control, /** @type {() => unknown} */ work) {
  if (control.classList.contains("working")) return;
  control.classList.add("working");
  try {
    await work();
  } finally {
    control.classList.remove("working");
  }
}

/**
 * `act` gets the fields that were filled in. What it throws is shown in the form.
 * @param {string} layout @param {(values: Record<string, string>) => unknown} act
 * @param {Child[]} children
 */
export function form(layout, act, ...children) {
  const trouble = h("div", "wide");
  const element = h("form", layout, children, trouble);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    /** @type {Record<string, string>} */
    const values = {};
    for (const [name, value] of new FormData(element, event.submitter)) {
      if (typeof value === "string" && value.trim()) values[name] = value.trim();
    }
    replace(trouble);
    whileBusy(element, () => act(values)).catch((error) => replace(trouble, failure(error)));
  });
  return element;
}

/** @param {string} text @param {() => unknown} act @param {Attributes} attributes */
export function button(text, act, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, text);
  element.addEventListener("click", () =>
    whileBusy(element, act).catch((error) => toast(failure(error))),
  );
  return element;
}

/** @param {HTMLElement} message */
export function toast(message) {
  document.querySelector(".toast")?.remove();
  const element = document.body.appendChild(h("div", "toast", message));
  setTimeout(() => element.remove(), TOAST_MS);
}

/**
 * Asks before what cannot be undone.
 * @param {string} question @param {string} consequence @param {string} yes
 * @returns {Promise<boolean>}
 */
export function confirmed(question, consequence, yes) {
  const dialog = h("dialog", { class: "card", "aria-label": question });
  const answers = [
    button("Go back", () => dialog.close()),
    button(yes, () => dialog.close("yes"), { class: "danger" }),
  ];
  replace(dialog, h("h2", {}, question), h("p", {}, consequence), h("div", "actions", answers));
  document.body.appendChild(dialog).showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
