// What floats above the page wherever it is scrolled to: an outage, and how an action went.

import { h } from "./dom.js";
import { lastAnswered, outage } from "./feeds.js";
import { choice } from "./state.js";

// Time to read a notice that the server's next answer makes obsolete.
const READING_MS = 4000;

/** Replaces the last notice. `undo` takes back what it tells of. */
export const notify = (notice) => choice("notice")[1](notice);

/** Does something that may be refused, and says so if it is. */
export async function attempt(perform) {
  notify(null);
  try {
    await perform();
  } catch ({ message, isTemporary }) {
    const obsoleteAt = isTemporary ? performance.now() + READING_MS : Infinity;
    notify({ text: message, isFault: true, obsoleteAt });
  }
}

export function notices() {
  const [notice] = choice("notice");
  const away = outage();
  const isObsolete = lastAnswered() > notice?.obsoleteAt;
  const button = (text, onclick) => h("button", { type: "button", onclick }, text);
  return h(
    "div.notices",
    null,
    away &&
      h(
        "div.notice.fault",
        { key: "outage", role: "alert" },
        away,
        " The page may be out of date.",
      ),
    notice &&
      !isObsolete &&
      notice.text !== away &&
      h(
        "div.notice",
        {
          key: "notice",
          class: notice.isFault && "fault",
          role: notice.isFault ? "alert" : "status",
        },
        h("span", null, notice.text),
        notice.undo && button("Undo", () => attempt(notice.undo)),
        button("Dismiss", () => notify(null)),
      ),
  );
}
