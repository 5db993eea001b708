// See foreign_text.rs.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";

import { adminKey, api, fill, finish, go, press, see, signIn, stage, url } from "./kit.mjs";

const MARKUP = "<img src=x onerror=alert(1)>\"'&amp;/?#%";
const page = await signIn(MARKUP, adminKey);

/** @param {string} text */
async function seeAsText(text) {
  // The sidebar has the same markup, in the name of whoever is signed in.
  await page.locator("main").getByText(text).filter({ visible: true }).first().waitFor();
  assert.equal(await page.locator("img:not(.brand img), [onerror]").count(), 0);
}

await go(page, "Search");
await fill(page, { User: MARKUP });
await press(page, "Find user");
await seeAsText(`orders/${MARKUP}`);
await seeAsText(`to ${MARKUP}`);
await page.getByRole("link", { name: "This user's opt-outs" }).click();
await seeAsText(`What ${MARKUP} would get`);
await press(page, "Add opt-out");
await seeAsText(`console: ${MARKUP}`);

const quoted = `"${MARKUP.replaceAll('"', '""')}"`;
await stage(
  page,
  { Name: MARKUP, Service: "marketing", Title: MARKUP, Body: "Dear {{ name }}" },
  `user,fcm,name\nu9,phone-9,${quoted}\n`,
);
await seeAsText(`Dear ${MARKUP}`);
await go(page, "Campaigns");
await go(page, MARKUP);
await press(page, "Arm");
await seeAsText("to 1 person");
await go(page, "Overview");
await seeAsText(`${MARKUP} (admin) armed`);

await go(page, "Dead letters");
await seeAsText("<img src=x onerror=alert(1)>");
await page.getByRole("link", { name: /^No\. / }).click();
await seeAsText(`"category":${JSON.stringify(MARKUP)}`);
await press(page, "Requeue");
await see(page, "Requeued 1.");

// Even a slip in the console's own code could not turn a string into markup.
const slip = page.evaluate((text) => document.createRange().createContextualFragment(text), MARKUP);
await assert.rejects(slip, /TrustedHTML/);

// Another origin, in the very tab that is signed in.
const stranger = createServer((_, response) =>
  response.setHeader("Content-Type", "text/html").end("<body>"),
);
await once(stranger.listen(0, "127.0.0.1"), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (stranger.address());
page.removeAllListeners("request").removeAllListeners("console");
await page.goto(`http://127.0.0.1:${port}/`);
const fire = `${url}/v1/campaigns/bystander/fire`;
assert.equal(await page.evaluate(() => sessionStorage.length), 0);

const blind = page.waitForResponse(fire);
await page.evaluate(
  (fire) =>
    fetch(fire, { method: "POST", mode: "no-cors", credentials: "include" }).catch(() => {}),
  fire,
);
assert.equal((await blind).status(), 401);

// Not even with the key: the browser asks first, and is not allowed.
const withKey = page.evaluate(
  ([fire, key]) => fetch(fire, { method: "POST", headers: { Authorization: `Bearer ${key}` } }),
  [fire, adminKey],
);
await assert.rejects(withKey, /Failed to fetch/);

const refusal = page.waitForEvent("requestfailed", (it) => it.url() === `${url}/`);
await page.evaluate(
  (src) => document.body.append(Object.assign(document.createElement("iframe"), { src })),
  `${url}/#/fire?name=bystander`,
);
assert.match(String((await refusal).failure()?.errorText), /BLOCKED_BY_RESPONSE/);

// A link into the console finds the session, and only shows things.
await page.evaluate((link) => location.assign(link), `${url}/#/fire?name=bystander`);
await see(page, "It is not armed");
assert.equal((await api("GET", "campaigns/bystander")).fired_by, null);

stranger.close();
await finish();
