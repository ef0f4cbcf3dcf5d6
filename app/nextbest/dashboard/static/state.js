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
