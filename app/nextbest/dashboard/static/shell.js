// Commands for the user to paste into a POSIX shell.

import { h } from "./dom.js";
import { code } from "./widgets.js";

/** One word, whatever it holds. */
export const quoted = (text) =>
  /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

export function copyable(text) {
  const onclick = ({ currentTarget }) => {
    getSelection().selectAllChildren(currentTarget.previousSibling);
    // `navigator.clipboard` is missing on a server without HTTPS.
    document.execCommand("copy");
  };
  return h("div.copyable", null, code(text), h("button", { type: "button", onclick }, "Copy"));
}
