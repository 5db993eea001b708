// Calls the HTTP API with the session's key.

import { remembered, session, signOut } from "./session.js";

/** @typedef {Record<string, string | number | null | undefined>} Query */
/** @typedef {{query?: Query, body?: unknown, signal?: AbortSignal}} Options */

const NO_ANSWER = "Bellwire did not answer.";
/** A look that hangs must not pass for one that finds nothing new. */
const PATIENCE_MS = 15_000;

export class Refusal extends Error {
  /** @param {number} status @param {string} text The body, which a proxy may have written. */
  constructor(status, text) {
    let detail = `The server answered ${status}.`;
    if (text.startsWith("{")) detail = JSON.parse(text).detail ?? detail;
    super(detail);
    this.status = status;
  }
}

/** @param {string[]} path @param {Query} query */
function url(path, query = {}) {
  // The browser would take these for steps in the path, however they were encoded.
  if (path.some((part) => ["", ".", ".."].includes(part))) throw new Error("That is not a name.");
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return `v1/${path.map(encodeURIComponent).join("/")}?${search}`;
}

/** @param {string} method @param {string[]} path @param {Options} options */
async function request(method, path, { query, body, signal }) {
  const response = await fetch(url(path, query), {
    method,
    signal,
    cache: "no-store",
    headers: { Authorization: `Bearer ${session.key}` },
    body: body === undefined ? undefined : JSON.stringify(body),
  }).catch((cause) => Promise.reject(new Error(NO_ANSWER, { cause })));
  if (response.status === 401 && remembered()) signOut();
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

/** @param {string} method @param {string[]} path @param {Options} options */
export async function call(method, path, options = {}) {
  const response = await request(method, path, options);
  return response.status === 204 ? null : response.json();
}

/** @param {string[]} path @param {Query} [query] */
export function get(path, query) {
  return call("GET", path, { query, signal: AbortSignal.timeout(PATIENCE_MS) });
}

/** @param {unknown} error */
export function nullIfMissing(error) {
  if (error instanceof Refusal && error.status === 404) return null;
  throw error;
}

/**
 * The values of an NDJSON answer, as they arrive.
 * @param {string} method @param {string[]} path @param {Options} options
 */
export async function* lines(method, path, options) {
  const { body } = await request(method, path, options);
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader?.read(); read?.value; read = await reader?.read()) {
    const whole = (rest + read.value).split("\n");
    rest = whole.pop() ?? "";
    for (const line of whole) yield JSON.parse(line);
  }
}

/**
 * Follows a long job to its report. The server stops the job if the signal aborts.
 * @template Report
 * @param {string} kind @param {Options} options @param {(soFar: Report) => void} onProgress
 * @returns {Promise<Report>}
 */
export async function job(kind, options, onProgress) {
  for await (const line of lines("POST", [kind], options)) {
    if ("failed" in line) throw new Error(line.failed);
    if ("done" in line) return line.done;
    onProgress(line.running);
  }
  throw new Error("The connection ended before the job did.");
}

/**
 * Stages a file as it was saved: the server reads it. Unlike `fetch`, this tells how far it is.
 * @param {{name: string, spec: object, file: File}} campaign
 * @param {(share: number) => void} onProgress
 * @returns {Promise<void>}
 */
export function stage({ name, spec, file }, onProgress) {
  return new Promise((resolve, reject) => {
    const put = new XMLHttpRequest();
    put.open("PUT", url(["campaigns", name], { by: session.name }));
    put.setRequestHeader("Authorization", `Bearer ${session.key}`);
    put.setRequestHeader("Content-Type", "application/vnd.bellwire.file");
    put.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    put.onerror = () =>
      reject(new Error("The upload broke off. If the file has changed, choose it again."));
    put.onload = () =>
      put.status === 201 ? resolve() : reject(new Refusal(put.status, put.responseText));
    put.send(new Blob([JSON.stringify(spec), "\n", file]));
  });
}
