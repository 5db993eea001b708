// Creates a campaign from a message and a file.

import { stage } from "../api.js";
import { h, replace } from "../dom.js";
import { place } from "../format.js";
import { field, form, input, select, submit } from "../forms.js";
import { card, heading, muted } from "../parts.js";
import { session } from "../session.js";

/** @import { Visit } from "../types.js" */

/** @param {Visit} visit */
export function newCampaign({ signal }) {
  const chooser = input("file", { type: "file", required: true });
  const progress = h("div", { class: "actions", role: "status" });

  /** @param {number} share */
  function show(share) {
    const words = share < 1 ? `Uploading: ${Math.floor(share * 100)}%` : "Staging the audience…";
    replace(progress, h("progress", { value: share < 1 && share }), muted(words));
  }

  /** @param {Record<string, string>} values */
  async function create({ name = "", title, body, rate, over, ramp, ...rest }) {
    const [file] = chooser.files ?? [];
    const spec = { ...rest, content: { title, body }, pace: { rate, over, ramp } };
    show(0);
    await stage({ name, spec, file }, show).finally(() => replace(progress));
    if (!signal.aborted) location.assign(place("campaign", { name }));
  }

  const categories = Object.entries(session.vocabulary.categories).filter(
    ([, lane]) => lane !== "urgent",
  );
  const chosen = categories.find(([, lane]) => lane === "bulk")?.[0];
  const message = card(
    "Message",
    h(
      "div",
      "grid",
      field("Name", input("name", { required: true, placeholder: "spring-sale" })),
      field(
        "Service",
        input("service", {
          required: true,
          value: session.service,
          readonly: session.service !== null,
        }),
      ),
      field(
        "Category",
        select(
          "category",
          categories.map(([name]) => name),
          { chosen },
        ),
      ),
    ),
    field("Title", input("title", { spellcheck: "true" })),
    field(
      "Body",
      h("textarea", { name: "body", rows: 3 }),
      "{{ first_name }} takes that column of the file.",
    ),
    field("Template", input("template"), "One of the server's, in place of a title and a body."),
  );
  const audience = card(
    "Audience",
    field(
      "File",
      chooser,
      "CSV or JSON, plain or gzip, with a user or an address (apns, fcm, email, sms…) on each row.",
    ),
  );
  const pace = card(
    "Pace",
    h(
      "div",
      "grid",
      field("Rate", input("rate", { placeholder: "The category's" }), "Such as 5000/s, or max."),
      field("Or spread over", input("over"), "Such as 1h."),
      field("Ramp", input("ramp"), "Rise to the rate over, say, 5m."),
      field("Lifetime", input("ttl", { placeholder: "The category's" }), "Counted from the fire."),
    ),
  );
  return [
    heading("New campaign", "Nothing is sent until it is fired."),
    form(
      "stack narrow",
      create,
      message,
      audience,
      pace,
      h("div", "actions", submit("Stage campaign"), progress),
    ),
  ];
}
