// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

/** @import { Child } from "./types.js" */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/** @param {Child} child @returns {Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (!child) return [];
  return [typeof child === "string" ? document.createTextNode(child) : child];
}

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {Child} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes | string} attributes A string is the class.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  return fill(document.createElement(tag), all, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Element} parent @param {Child[]} children */
export function replace(parent, ...children) {
  parent.replaceChildren(...nodes(children));
}

/**
 * Changes only what differs, so that a refresh disturbs no focus, selection or click. A button that
 * looks the same keeps its listener, so its text or `aria-label` must name what it acts on.
 * @param {Element} parent @param {Child} children
 */
export function patch(parent, children) {
  const [before, after] = [[...parent.childNodes], nodes(children)];
  before.slice(after.length).forEach((node) => node.remove());
  after.forEach((next, index) => {
    const old = before[index];
    if (!old) return parent.append(next);
    if (old.isEqualNode(next)) return;
    const alike = old instanceof Element && next instanceof Element && old.tagName === next.tagName;
    if (!alike || old.tagName === "BUTTON") {
      const hadFocus = old === document.activeElement;
      old.replaceWith(next);
      if (hadFocus && next instanceof HTMLElement) next.focus();
      return;
    }
    for (const name of old.getAttributeNames()) {
      if (!next.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of next.attributes) old.setAttribute(name, value);
    patch(old, [...next.childNodes]);
  });
}
