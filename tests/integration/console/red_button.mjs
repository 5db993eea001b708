// See red_button.rs.

import assert from "node:assert/strict";

import {
  adminKey,
  api,
  eventually,
  finish,
  go,
  marketingKey,
  press,
  see,
  signIn,
  stage,
} from "./kit.mjs";

/** @import { Page, Route } from "playwright-core" */

const FIRE = /\/goal\/fire/;
const desk = await signIn("desk", marketingKey);
const fields = { Name: "goal", Title: "Goal, {{ name }}!" };

await stage(desk, fields, "PK\x03\x04");
await see(desk, "this is a workbook or a zip archive");
const rows = Array.from({ length: 50 }, (_, n) => `u${n};phone-${n};;"Zoë ${n}"\r\n`);
await stage(desk, fields, `\ufeffUser;FCM;APNs;name\r\n${rows.join("")}u50;;not-hex;An\r\n`);
await see(desk, "51: 50 people, 0 repeated, 1 bad");
await see(desk, "line 52: apns");
await see(desk, /Goal, Zoë \d+!/);
await press(desk, "Arm");
await see(desk, "to 50 people");
await api("PUT", "pauses/lane/bulk");
await see(desk, "lane bulk is paused");
await api("DELETE", "pauses/lane/bulk");

const phone = { viewport: { width: 390, height: 664 }, isMobile: true, hasTouch: true };
const sofa = await signIn("sofa", adminKey, phone);
await go(sofa, "Campaigns");
await sofa.getByRole("link", { name: "Open the button" }).tap();
const watcher = await signIn("watcher", adminKey);
await watcher.goto(desk.url());

/** @param {Page} page */
async function findButton(page) {
  await see(page, "Every worker has reported.");
  await see(page, "because of the pace of 1000/s");
  const element = await page.getByRole("button", { name: "Fire to 50 people" }).elementHandle();
  const box = await element?.boundingBox();
  assert.ok(element && box);
  const window = page.viewportSize() ?? assert.fail();
  assert.ok(box.width === box.height && box.width > 300, JSON.stringify(box));
  assert.ok(box.x + box.width <= window.width && box.y + box.height <= window.height);
  const drawn = await element.evaluate((it) => {
    const { borderRadius, boxShadow, margin, backgroundColor } = getComputedStyle(it);
    return [borderRadius, boxShadow, margin, backgroundColor];
  });
  assert.deepEqual(drawn, ["0px", "none", "0px", "rgb(224, 20, 10)"]);
  return { element, box };
}

/**
 * Presses each corner's pixel, and the pixels around it, with the server out of reach.
 * @param {Page} page @param {(x: number, y: number) => Promise<void>} hit
 */
async function tryCorners(page, hit) {
  const { element, box } = await findButton(page);
  await page.route(FIRE, (route) => route.abort());
  // Counted in the page, where a press and its call happen in one step.
  const calls = await page.evaluateHandle(() => {
    const [calls, fetch] = [{ count: 0 }, window.fetch];
    window.fetch = (url, options) => {
      calls.count += Number(String(url).includes("/fire"));
      return fetch(url, options);
    };
    return calls;
  });
  let expected = 0;
  /** @param {string} what */
  async function check(what) {
    const counted = () => calls.evaluate((it) => it.count);
    await eventually(what, async () => (await counted()) >= expected);
    assert.equal(await counted(), expected, what);
  }
  for (const [x, dx] of [
    [box.x, -1],
    [box.x + box.width - 1, 1],
  ]) {
    for (const [y, dy] of [
      [box.y, -1],
      [box.y + box.height - 1, 1],
    ]) {
      await hit(x + dx, y);
      await hit(x, y + dy);
      await hit(x + dx, y + dy);
      await check(`outside ${x}, ${y}`);
      await hit(x, y);
      expected += 1;
      await check(`inside ${x}, ${y}`);
    }
  }
  await element.press("Space");
  expected += 1;
  await check("the keyboard");
  await page.mouse.move(box.x + 5, box.y + 5);
  await page.mouse.down();
  await page.mouse.move(box.x - 5, box.y + 5);
  await page.mouse.up();
  await check("sliding off");
  await see(page, "Press again: it cannot send twice.");
  await page.unroute(FIRE);
  assert.deepEqual(await element.boundingBox(), box);
  return { page, element, box };
}

const pressers = [
  await tryCorners(desk, (x, y) => desk.mouse.click(x, y)),
  await tryCorners(sofa, (x, y) => sofa.touchscreen.tap(x, y)),
];
await findButton(watcher);
assert.equal((await api("GET", "campaigns/goal")).state, "armed");

// Both hold it down while the page changes around it. Their calls then go together.
/** @type {Route[]} */
const held = [];
for (const { page, box } of pressers) {
  await page.route(FIRE, (route) => void held.push(route));
  await page.mouse.move(box.x, box.y);
  await page.mouse.down();
}
await api("POST", "campaigns/goal/pace", { rate: "500/s" });
for (const { page } of pressers) {
  await see(page, "because of the pace of 500/s");
  await page.mouse.up();
}
await eventually("both presses", () => held.length === 2);
await Promise.all(held.map((route) => route.continue()));

await see(watcher, "Fired by");
const { fired_by } = await api("GET", "campaigns/goal");
assert.ok(["desk (marketing)", "sofa (admin)"].includes(fired_by), fired_by);
for (const page of [desk, sofa, watcher]) await see(page, `Fired by ${fired_by} on`);
await see(fired_by.startsWith("desk") ? sofa : desk, "that press sent nothing more");
for (const { element, box } of pressers) {
  assert.deepEqual([await element.boundingBox(), await element.isDisabled()], [box, true]);
}

await desk.getByRole("link", { name: "Details and controls" }).click();
await see(desk, "Accepted 50");
await desk.getByRole("img", { name: /People handed to providers/ }).waitFor();
/** @type {{seconds: number, people: number}[]} */
const curve = await api("GET", "campaigns/goal/curve");
assert.equal(curve.at(-1)?.people, 50);
assert.equal(curve.at(-1)?.seconds, (await api("GET", "campaigns/goal")).handed_over.p99);
await finish();
