// Views name the data that they need each time they are drawn. It is fetched when it is missing or
// out of date, and the last answer stays on the page meanwhile.

import { RequestError, request } from "./api.js";
import { redraw } from "./state.js";

const TICK_MS = 2000;
const RETRY_MS = 4000;
// After a fetch, a feed rests for a multiple of the time that it took, within bounds. What a worker
// computes takes a core from the search, so it rests longer.
const REST_FACTOR = 5;
const LIGHT = { least: 0, most: 3000 };
const COSTLY = { least: 10_000, most: Infinity };

const feeds = new Map();
let ticks = 0;

/** A version that is always out of date, for what has to be polled. */
export const live = () => ticks;

export function startTicking() {
  const tick = () => {
    if (document.hidden) return;
    ticks += 1;
    redraw();
  };
  setInterval(tick, TICK_MS);
  document.addEventListener("visibilitychange", () => (document.hidden ? abortAll() : tick()));
}

/** A browser has six connections to a server, and hidden tabs must not sit on them. */
function abortAll() {
  for (const feed of feeds.values()) {
    if (!feed.pending) continue;
    feed.pending.abort();
    Object.assign(feed, { pending: undefined, asked: undefined });
  }
}

/**
 * `{data, error, isStale, isLoading}`. It is fetched at once when `selection`, which is what the
 * user chose, changes. For another `url` or `version` it is fetched once the feed has rested.
 */
export function read(slot, url, version, { costly = false, selection = url } = {}) {
  if (!feeds.has(slot)) feeds.set(slot, {});
  const feed = feeds.get(slot);
  const wanted = `${url} ${version}`;
  const isDue =
    (feed.asked !== wanted || feed.error?.isTemporary) && !feed.pending && hasRested(feed, costly);
  if (!document.hidden && (feed.selection !== selection || isDue))
    load(Object.assign(feed, { selection, asked: wanted }), url);
  const isStale = feed.data !== undefined && feed.shown !== wanted;
  return { data: feed.data, error: feed.error, isStale, isLoading: Boolean(feed.pending) };
}

function hasRested({ ended, took, error, skipsRest }, costly) {
  const { least, most } = costly ? COSTLY : LIGHT;
  const rest = Math.max(least, error ? RETRY_MS : Math.min(most, REST_FACTOR * took));
  return skipsRest || !ended || performance.now() >= ended + rest;
}

/** Cuts every rest short, for when the user has changed something or asks for an update. */
export function refreshNow() {
  for (const feed of feeds.values()) feed.skipsRest = true;
  ticks += 1;
  redraw();
}

async function load(feed, url) {
  feed.pending?.abort();
  const pending = new AbortController();
  const started = performance.now();
  Object.assign(feed, { pending, skipsRest: false });
  let outcome;
  try {
    const text = await (await request(url, { signal: pending.signal })).text();
    // The same object for the same text, so that no plot is drawn again.
    const data = text === feed.text ? feed.data : JSON.parse(text);
    outcome = { data, text, error: undefined, shown: feed.asked };
  } catch (failure) {
    const error =
      failure instanceof RequestError ? failure : new RequestError(0, "The answer was cut short.");
    outcome = error.isTemporary ? { error } : { error, data: undefined, text: undefined };
  }
  if (pending.signal.aborted) return;
  const ended = performance.now();
  Object.assign(feed, outcome, { pending: undefined, ended, took: ended - started });
  redraw();
}
