// See tour.rs.

import assert from "node:assert/strict";

import {
  adminKey,
  api,
  eventually,
  fill,
  finish,
  go,
  marketingKey,
  open,
  press,
  see,
  signIn,
  stage,
} from "./kit.mjs";

const page = await open();
await fill(page, { "Your name": "day shift", Key: "not-a-key" });
await press(page, "Sign in");
await see(page, "This server does not know that key.");
assert.equal(await page.getByRole("navigation").count(), 0);
await fill(page, { Key: adminKey });
await press(page, "Sign in");
await see(page, "2 of 2");
await page.reload();
await page.getByRole("img", { name: "Sends a second" }).waitFor();
assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });

await press(page, "Pause provider ios");
await see(page, "day shift (admin) paused provider ios");
const third = { user: "u3", apns: [`a${"3".padStart(63, "0")}`] };
await api("POST", "notifications", {
  id: "n3",
  service: "orders",
  category: "order_update",
  to: third,
  content: { title: "Hello" },
});
await page.getByRole("row", { name: /ios normal Paused/ }).waitFor();
await press(page, "Resume provider ios");
await see(page, "Nothing is paused");

await go(page, "Search");
await fill(page, { User: "u1" });
await press(page, "Find user");
await see(page, "The content is too large for the channel");
await fill(page, { Service: "orders", Id: "unheard-of" });
await press(page, "Find id");
await see(page, "Nothing found for orders/unheard-of");
await fill(page, { Id: "n3" });
await press(page, "Find id");
await see(page, "orders/n3 Accepted");

await go(page, "Suppressions");
await fill(page, { User: "u2" });
await press(page, "Look up user");
const promotions = async () => {
  /** @type {{preferences: {category: string, channel: string, enabled: boolean}[]}} */
  const { preferences } = await api("GET", "users/u2/preferences");
  return preferences.find((it) => it.category === "promotion" && it.channel === "push")?.enabled;
};
await page.getByRole("combobox", { name: "Category" }).selectOption("promotion");
await press(page, "Add opt-out");
await see(page, "console: day shift");
assert.equal(await promotions(), false);
await see(page, "The opt-out is in force.");
await press(page, "Lift opt-out");
await see(page, "There is now no opt-out");
assert.equal(await promotions(), true);
await press(page, "Turn off promotion by push");
await page.getByRole("button", { name: "Turn on promotion by push" }).waitFor();
assert.equal(await promotions(), false);

await go(page, "Dead letters");
await see(page, "No dead letters");

await go(page, "Audit");
await eventually("the last receipt to be audited", async () => {
  await press(page, "Run audit");
  await see(page, "By status");
  return page.getByText("Everything is accounted for").isVisible();
});

await go(page, "Replay");
await press(page, "Dry run");
await see(page, "Nothing has been sent yet.");
assert.equal((await api("GET", "notifications/orders/n1")).status, "failed");
await fill(page, { Service: "orders" });
assert.equal(await page.getByRole("button", { name: /^Replay to/ }).count(), 0);
await press(page, "Dry run");
await press(page, "Replay to 1 person");
await see(page, "Replayed to 1 person.");

const theirs = await signIn("night shift", marketingKey);
assert.deepEqual(await theirs.getByRole("navigation").getByRole("link").allTextContents(), [
  "Campaigns",
  "Search",
  "Suppressions",
]);
await see(theirs, "No campaigns yet");
await go(theirs, "Search");
await fill(theirs, { User: "u1" });
await press(theirs, "Find user");
await see(theirs, "Nothing found for u1");

// With its provider paused, the campaign runs for as long as the test needs.
await api("PUT", "pauses/provider/android");
await stage(theirs, { Name: "slow", Title: "Hello" }, "user,fcm\nu9,phone-9\n");
await see(theirs, "could be reached");
await api("POST", "campaigns/slow/fire");
await press(theirs, "Pause");
await press(theirs, "Resume");
await see(theirs, "Running");
await fill(theirs, { Rate: "7/s" });
await press(theirs, "Set pace");
await see(theirs, "the pace of 7/s");
await press(theirs, "Cancel…");
await press(theirs, "Cancel campaign");
await see(theirs, "Cancelled marketing");
await api("DELETE", "pauses/provider/android");

await press(theirs, "Sign out");
await see(theirs, "Your name");
assert.equal(await theirs.evaluate(() => sessionStorage.length), 0);
await finish();
