// Light or dark: the system's choice, unless the user has made another.

import { redraw } from "./state.js";

const STORED = "nextbest-theme";
const SERIES = 8;
const system = matchMedia("(prefers-color-scheme: dark)");
const colours = new Map();

export const theme = () => localStorage.getItem(STORED) ?? (system.matches ? "dark" : "light");

export function toggleTheme() {
  const next = theme() === "dark" ? "light" : "dark";
  localStorage.removeItem(STORED);
  if (theme() !== next) localStorage.setItem(STORED, next);
  apply();
}

/** One of the stylesheet's colours, for plots, which cannot read CSS. */
export function colour(name, opacity = 1) {
  if (!colours.has(name)) {
    const probe = document.body.appendChild(document.createElement("i"));
    probe.style.color = `var(--${name})`;
    colours.set(
      name,
      getComputedStyle(probe)
        .color.match(/[\d.]+/g)
        .slice(0, 3),
    );
    probe.remove();
  }
  return `rgba(${colours.get(name)},${opacity})`;
}

export const seriesColour = (place, opacity) => colour(`series-${place % SERIES}`, opacity);

function apply() {
  document.documentElement.style.colorScheme = theme();
  colours.clear();
  redraw();
}

system.addEventListener("change", apply);
addEventListener("storage", apply);
apply();
