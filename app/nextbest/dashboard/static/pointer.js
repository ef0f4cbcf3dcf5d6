// The page changes by itself, and what the user aims at must stay where it is.

// Longer than a click or a tap. A press that turns into a drag ends in neither.
const MAX_PRESS_MS = 1000;

let isPointing = false;
let press;
let postponed;

addEventListener("pointermove", ({ pointerType }) => (isPointing = pointerType === "mouse"));
addEventListener("keydown", () => (isPointing = false));

/** The first match under the mouse, unless the user has taken to the keyboard or a finger. */
export const pointedAt = (selector) =>
  isPointing ? document.querySelector(`:is(${selector}):hover`) : null;

/** Paints, but not in the middle of a click, and scrolls along if a control has moved. */
export function steadily(paint) {
  postponed = press ? paint : undefined;
  if (press) return;
  const aim = pointedAt("tbody tr, button");
  const before = aim?.getBoundingClientRect().top;
  paint();
  const shift = aim?.isConnected ? aim.getBoundingClientRect().top - before : 0;
  if (Math.abs(shift) >= 1) scrollBy(0, shift);
}

function onPress({ target }) {
  if (!target.closest?.("button, a, summary, .check")) return;
  clearTimeout(press);
  press = setTimeout(onRelease, MAX_PRESS_MS);
}

function onRelease() {
  clearTimeout(press);
  press = undefined;
  if (postponed) steadily(postponed);
}

addEventListener("pointerdown", onPress, { capture: true });
// Before the control's own handler, which then knows of a field that the press has just left.
addEventListener("click", onRelease, { capture: true });
