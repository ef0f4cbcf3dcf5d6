// The frame around every page, and which page an address shows.

import { PREFIX, forgetToken } from "./api.js";
import { h, render } from "./dom.js";
import { read, startTicking } from "./feeds.js";
import { revealTarget } from "./links.js";
import { notices } from "./notices.js";
import { steadily } from "./pointer.js";
import { referencePage } from "./reference.js";
import { signInPage } from "./sign-in.js";
import { choice, onRedraw, redraw } from "./state.js";
import { studiesPage } from "./studies.js";
import { studyPage } from "./study.js";
import { theme, toggleTheme } from "./theme.js";
import { link, when } from "./widgets.js";

const path = location.pathname.slice(PREFIX.length);

function route() {
  const [, first, name] = path.split("/");
  if (first === "docs") return { title: "API reference", show: referencePage };
  if (first === "studies") return { title: name, show: (caller) => studyPage(name, caller) };
  return { title: "Studies", show: studiesPage };
}

function topBar(caller) {
  const tab = (to, text) => link(to, text, { "aria-current": path === to && "page" });
  const logo = h("img", { src: `${PREFIX}/static/logo.svg`, alt: "" });
  const signOut = () => {
    forgetToken();
    location.reload();
  };
  return h(
    "header.top",
    null,
    h("a.skip", { href: "#main" }, "Skip to the content"),
    link("/", [logo, "Nextbest"], { class: "brand" }),
    h("nav", { "aria-label": "Site" }, tab("/", "Studies"), tab("/docs", "API")),
    caller?.name && h("span.caller", null, `${caller.name} · ${caller.role}`),
    caller?.name && h("button.quiet", { key: "out", type: "button", onclick: signOut }, "Sign out"),
    h(
      "button.quiet",
      { type: "button", onclick: toggleTheme },
      theme() === "dark" ? "Light theme" : "Dark theme",
    ),
  );
}

const { title, show } = route();
document.title = `${title} · Nextbest`;

function paint() {
  const [needsSignIn] = choice("needs sign-in", false);
  const caller = needsSignIn ? null : read("caller", "/dashboard/caller", "once");
  const content = caller ? when(caller, show) : signInPage();
  render(document.getElementById("app"), [
    topBar(caller?.data),
    h("main", { id: "main" }, content),
    notices(),
  ]);
}

onRedraw(() => {
  steadily(paint);
  revealTarget();
});
redraw();
startTicking();
