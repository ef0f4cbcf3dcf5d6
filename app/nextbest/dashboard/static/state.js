// What the user has chosen on this page, and the redraw that follows any change.

const choices = new Map();
let paint = () => {};
let isDue = false;

export function onRedraw(callback) {
  paint = callback;
}

export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    paint();
  });
}

/** The present value under `key`, and a function that sets it. */
export function choice(key, initial) {
  const set = (value) => {
    choices.set(key, value);
    redraw();
  };
  return [choices.has(key) ? choices.get(key) : initial, set];
}

/** The same for text that is kept in the address, so that a reload or a link brings it back. */
export function lastingChoice(key) {
  const [value, set] = choice(key, new URLSearchParams(location.search).get(key) ?? "");
  const keep = (text) => {
    const url = new URL(location.href);
    if (text === "") url.searchParams.delete(key);
    else url.searchParams.set(key, text);
    history.replaceState(null, "", url);
    set(text);
  };
  return [value, keep];
}
