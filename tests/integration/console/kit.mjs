// Opens the console of a running node. A scenario gives its URL and keys as arguments.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

/** @import { BrowserContextOptions, Page } from "playwright-core" */

/** Reached only by a failing test, and before the scenario itself gives up. */
const PATIENCE_MS = 80_000;

export const [url, adminKey, marketingKey] = process.argv.slice(2);

/** @param {string} name */
function variable(name) {
  return process.env[name] ?? assert.fail(`${name} is not set: see docs/testing.md`);
}

/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(variable("BELLWIRE_TEST_NODE_MODULES"))("playwright-core");

export const browser = await chromium.launch({
  executablePath: variable("BELLWIRE_TEST_CHROMIUM"),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
});

/** @type {string[]} */
const faults = [];

/** A window of its own, with nothing stored. @param {BrowserContextOptions} options */
export async function open(options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => faults.push(String(error.stack)));
  page.on("dialog", (dialog) => dialog.dismiss().then(() => faults.push("a script ran")));
  page.on(
    "request",
    (it) => it.url().startsWith(`${url}/`) || faults.push(`asked for ${it.url()}`),
  );
  page.on("console", (it) => /Security Policy/.test(it.text()) && faults.push(it.text()));
  await page.goto(url);
  return page;
}

/** @param {Page} page @param {Record<string, string>} fields By label. */
export async function fill(page, fields) {
  for (const [name, value] of Object.entries(fields)) {
    await page.getByRole("textbox", { name, exact: true }).fill(value);
  }
}

/** @param {Page} page @param {string} name */
export const press = (page, name) =>
  page.getByRole("button", { name, exact: true }).first().click();

/** @param {Page} page @param {string | RegExp} text */
export const see = (page, text) => page.getByText(text).filter({ visible: true }).first().waitFor();

/** Follows a link, and waits for the page that it names. @param {Page} page @param {string} name */
export async function go(page, name) {
  await page.getByRole("link", { name, exact: true }).first().click();
  await page.getByRole("heading", { name, exact: true, level: 1 }).waitFor();
}

/** @param {string} name @param {string} key @param {BrowserContextOptions} [options] */
export async function signIn(name, key, options) {
  const page = await open(options);
  await fill(page, { "Your name": name, Key: key });
  await page.keyboard.press("Enter");
  await page.getByRole("navigation").waitFor();
  return page;
}

/** @param {Page} page @param {Record<string, string>} fields @param {string} text The file's. */
export async function stage(page, fields, text) {
  await go(page, "Campaigns");
  await go(page, "New campaign");
  await fill(page, fields);
  await page
    .getByLabel("File")
    .setInputFiles({ name: "people.csv", mimeType: "text/csv", buffer: Buffer.from(text) });
  await press(page, "Stage campaign");
}

/** Calls the API with the admin key. @param {string} method @param {string} path @param {object} [body] */
export async function api(method, path, body) {
  const headers = { Authorization: `Bearer ${adminKey}` };
  const response = await fetch(`${url}/v1/${path}`, {
    method,
    headers,
    body: JSON.stringify(body),
  });
  assert.ok(response.ok, `${method} ${path}: ${response.status}`);
  return response.json();
}

/** @param {string} what @param {() => boolean | Promise<boolean>} holds */
export async function eventually(what, holds) {
  for (const start = Date.now(); !(await holds()); await sleep(50)) {
    assert.ok(Date.now() - start < PATIENCE_MS, `gave up waiting for ${what}`);
  }
}

/** No page threw, broke its policy, or asked another origin for anything. */
export async function finish() {
  await browser.close();
  assert.deepEqual(faults, []);
}
