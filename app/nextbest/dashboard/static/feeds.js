// Views name the data that they need each time they are drawn. It is fetched when it is missing or
// out of date, and the last answer stays on the page meanwhile.

import { RequestError, SILENCE, request } from "./api.js";
import { redraw } from "./state.js";

const TICK_MS = 2000;
const RETRY_MS = 4000;
// A poll that takes longer is an outage. It is left to run, in case the server is only slow.
const OVERDUE_MS = 5000;
// A lost connection would never end.
const ABANDONED_MS = 30_000;
// After a fetch, a feed rests for a multiple of the time that it took, within bounds. What a worker
// computes takes a core from the search, so it rests longer.
const REST_FACTOR = 5;
export const LIGHT = { least: 0, most: 3000 };
export const COSTLY = { least: 10_000, most: Infinity };
const NO_DATA = { data: undefined, text: undefined, basis: undefined };

const feeds = new Map();
let ticks = 0;
let polled;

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
  for (const feed of feeds.values()) if (feed.pending) abort(feed);
}

function abort(feed) {
  feed.pending.abort();
  Object.assign(feed, { pending: undefined, asked: undefined });
}

/**
 * `{data, error, basis, isStale, isLoading}`. It is fetched at once when `selection`, which is what
 * the user chose, changes; with `isExact`, there is no data meanwhile. For another `url` or
 * `version` it is fetched once the feed has rested, for as long as `rest(feed)` says.
 * `basis` comes back as it was when the data was asked for. A `body` makes it a POST.
 */
export function read(slot, url, version, options = {}) {
  const { rest = () => LIGHT, selection = url, isExact, basis, body } = options;
  if (!feeds.has(slot)) feeds.set(slot, {});
  const feed = feeds.get(slot);
  const wanted = `${url} ${selection} ${version}`;
  const isChosen = feed.selection === selection;
  if (!isChosen && isExact) Object.assign(feed, NO_DATA, { error: undefined });
  const isDue =
    (feed.asked !== wanted || feed.error?.isTemporary) &&
    !feed.pending &&
    hasRested(feed, rest(feed));
  if (!document.hidden && (!isChosen || isDue))
    load(Object.assign(feed, { selection, asked: wanted }), url, body, basis);
  const { data, error } = feed;
  const isStale = data !== undefined && feed.shown !== wanted;
  return { data, error, basis: feed.basis, isStale, isLoading: Boolean(feed.pending) };
}

/** What a page reads again at every tick, which also shows whether the server is there. */
export function poll(url) {
  const age = () => (polled?.pending ? performance.now() - polled.started : 0);
  if (age() > OVERDUE_MS) polled.error ??= new RequestError(0, SILENCE);
  if (age() > ABANDONED_MS) abort(polled);
  // The time that a fetch took meanwhile says nothing of its cost.
  if (polled?.error)
    for (const feed of feeds.values()) feed.skipsRest ||= feed !== polled && Boolean(feed.pending);
  const feed = read("poll", url, ticks);
  polled = feeds.get("poll");
  return feed;
}

/** Why the page cannot be kept up to date, if it cannot. */
export const outage = () => polled?.data && polled.error?.message;

/** When a poll last succeeded, by `performance.now()`. */
export const lastAnswered = () => polled?.answered;

function hasRested({ ended, took, error, skipsRest }, { least, most }) {
  const rest = Math.max(least, error ? RETRY_MS : Math.min(most, REST_FACTOR * took));
  return skipsRest || !ended || performance.now() >= ended + rest;
}

/** Cuts every rest short, for when the user has changed something or asks for an update. */
export function refreshNow() {
  for (const feed of feeds.values()) feed.skipsRest = true;
  ticks += 1;
  redraw();
}

async function load(feed, url, body, basis) {
  feed.pending?.abort();
  const pending = new AbortController();
  const started = performance.now();
  Object.assign(feed, { pending, started, skipsRest: false });
  let outcome;
  try {
    const options = { signal: pending.signal, method: body ? "POST" : "GET", body };
    const text = await (await request(url, options)).text();
    // The same object for the same text, so that no plot is drawn again.
    const data = text === feed.text ? feed.data : JSON.parse(text);
    const answered = performance.now();
    outcome = { data, text, basis, answered, error: undefined, shown: feed.asked };
  } catch (failure) {
    const error =
      failure instanceof RequestError ? failure : new RequestError(0, "The answer was cut short.");
    outcome = error.isTemporary ? { error } : { error, ...NO_DATA };
  }
  if (pending.signal.aborted) return;
  const ended = performance.now();
  Object.assign(feed, outcome, { pending: undefined, ended, took: ended - started });
  redraw();
}
