// Asks for a key and a name, unless this tab has them already.

import { get, Refusal } from "../api.js";
import { h, replace } from "../dom.js";
import { field, form, input, submit } from "../forms.js";
import { failure } from "../parts.js";
import { remember, remembered, session } from "../session.js";

const UNKNOWN = "This server does not know that key.";
/** At three bytes a character, the server still takes it. */
const LONGEST_NAME = 80;

export const brand = () =>
  h("div", "brand", h("img", { src: "console/icon.svg", alt: "" }), "Bellwire");

/** @param {Record<string, string>} given */
async function enter({ key = "", name }) {
  if (!name) throw new Error("Give your name.");
  // A header could not carry it.
  if (/[^!-~]/.test(key)) throw new Error(UNKNOWN);
  Object.assign(session, { key, name });
  const [caller, vocabulary] = await Promise.all([get(["caller"]), get(["vocabulary"])]).catch(
    (error) =>
      Promise.reject(error instanceof Refusal && error.status === 401 ? new Error(UNKNOWN) : error),
  );
  Object.assign(session, { service: caller.service, vocabulary });
  remember();
}

/** @returns {Promise<void>} */
export async function signIn() {
  const known = remembered();
  const trouble = known && (await enter(known).then(() => null, failure));
  if (known && !trouble) return;
  return new Promise((resolve) => {
    const name = input("name", {
      required: true,
      maxlength: LONGEST_NAME,
      value: known?.name,
      autocomplete: "username",
    });
    const key = input("key", {
      required: true,
      type: "password",
      autocomplete: "current-password",
    });
    const questions = form(
      "card",
      (given) => enter(given).then(resolve),
      h("h1", {}, "Sign in"),
      trouble,
      field("Your name", name, "It goes on record with what you do."),
      field("Key", key, "The admin key, or a service's. Only this tab keeps it."),
      submit("Sign in"),
    );
    replace(document.body, h("main", "sign-in", brand(), questions));
    name.focus();
  });
}
