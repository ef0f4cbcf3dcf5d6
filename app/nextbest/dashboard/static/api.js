// Requests to the server. The token goes in a header and never in a cookie, so the browser sends
// nothing by itself: not for another site, nor to another port of this host.

import { choice } from "./state.js";

/** The path under which a proxy serves the pages, or else empty. */
export const PREFIX = new URL("..", import.meta.url).pathname.slice(0, -1);
export const SERVER = location.origin + PREFIX;

// Servers under one host name share the browser's storage, and must not get each other's token.
const TOKEN = `nextbest-token${PREFIX}`;
let clockOffset = 0;

export class RequestError extends Error {
  /** `status` is 0 if the server did not answer. */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }

  get isTemporary() {
    return [0, 202, 429].includes(this.status) || this.status >= 500;
  }
}

export const SILENCE = "The server does not answer.";

/** The server's clock, by which leases run. */
export const now = () => Date.now() + clockOffset;

export const storedToken = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

export function storeToken(token, beyondThisTab) {
  (beyondThisTab ? localStorage : sessionStorage).setItem(TOKEN, token);
}

export function forgetToken() {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
}

export function address(path, query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** The response, whatever its status. `body` is JSON text. */
export async function send(
  url,
  { method, body, signal, token = storedToken(), headers = {} } = {},
) {
  if (token) headers = { ...headers, Authorization: `Bearer ${token}` };
  if (body) headers = { ...headers, "Content-Type": "application/json" };
  const response = await fetch(SERVER + url, {
    method,
    body,
    signal,
    headers,
    cache: "no-store",
  }).catch(() => {
    throw new RequestError(0, SILENCE);
  });
  const offset = Date.parse(response.headers.get("Date")) - Date.now();
  // The header is only good to a second or two.
  clockOffset = Math.abs(offset) > 5000 ? offset : 0;
  return response;
}

/** The response, if it is a 200. */
export async function request(url, options) {
  const response = await send(url, options);
  if (response.status === 200) return response;
  if (response.status === 401) choice("needs sign-in")[1](true);
  const problem = await response.json().catch(() => ({}));
  const fallback = response.ok
    ? "Still waiting for a worker."
    : `The server answered ${response.status}.`;
  throw new RequestError(response.status, problem.detail ?? problem.message ?? fallback);
}

export async function download(url, filename) {
  save(await (await request(url)).blob(), filename);
}

export function save(blob, filename) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
