// Signs in, draws the frame, and shows the page that the address names. An address never acts.

import { h, replace } from "./dom.js";
import { place } from "./format.js";
import { button } from "./forms.js";
import { audit } from "./pages/audit.js";
import { campaign } from "./pages/campaign.js";
import { campaigns } from "./pages/campaigns.js";
import { deadLetter, deadLetters } from "./pages/dead.js";
import { fire } from "./pages/fire.js";
import { newCampaign } from "./pages/new-campaign.js";
import { overview } from "./pages/overview.js";
import { replay } from "./pages/replay.js";
import { search } from "./pages/search.js";
import { brand, signIn } from "./pages/sign-in.js";
import { suppressions } from "./pages/suppressions.js";
import { session, signOut } from "./session.js";

/** @import { Child, Visit } from "./types.js" */

/** @type {{path: string, title: string, show: (visit: Visit) => Child, admin?: true, under?: string}[]} */
const PAGES = [
  { path: "overview", title: "Overview", show: overview, admin: true },
  { path: "campaigns", title: "Campaigns", show: campaigns },
  { path: "new-campaign", title: "New campaign", show: newCampaign, under: "campaigns" },
  { path: "campaign", title: "Campaign", show: campaign, under: "campaigns" },
  { path: "fire", title: "Fire", show: fire, under: "campaigns" },
  { path: "search", title: "Search", show: search },
  { path: "suppressions", title: "Suppressions", show: suppressions },
  { path: "dead", title: "Dead letters", show: deadLetters, admin: true },
  { path: "letter", title: "Dead letter", show: deadLetter, admin: true, under: "dead" },
  { path: "replay", title: "Replay", show: replay, admin: true },
  { path: "audit", title: "Audit", show: audit, admin: true },
];

await signIn();

const pages = PAGES.filter((page) => !page.admin || session.service === null);
const links = pages
  .filter((page) => !page.under)
  .map((page) => h("a", { href: place(page.path) }, page.title));
const key = session.service === null ? "Admin key" : `Key of ${session.service}`;
const who = h(
  "div",
  "who",
  h("p", {}, h("strong", {}, session.name), key),
  button("Sign out", signOut),
);
const main = h("main");
replace(
  document.body,
  h("aside", {}, brand(), h("nav", { "aria-label": "Pages" }, links), who),
  main,
);

let visit = new AbortController();

function navigate() {
  visit.abort();
  visit = new AbortController();
  const [, path, query] = /^#\/([^?]*)\??(.*)/.exec(location.hash) ?? [];
  const page = pages.find((page) => page.path === path) ?? pages[0];
  for (const link of links)
    link.ariaCurrent = link.hash === place(page.under ?? page.path) ? "page" : null;
  document.title = `${page.title} · Bellwire`;
  document.querySelector("dialog")?.close();
  replace(main, page.show({ query: new URLSearchParams(query), signal: visit.signal }));
  scrollTo(0, 0);
  main.querySelector("h1")?.focus();
}

addEventListener("hashchange", navigate);
navigate();
