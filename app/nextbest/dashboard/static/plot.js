// Plotly, loaded when the first plot is shown, and told to draw only when its inputs change.

import { PREFIX } from "./api.js";
import { h } from "./dom.js";
import { shorten } from "./format.js";
import { colour, theme } from "./theme.js";
import { keepZoom, zoomProps } from "./zoom.js";

// Points that are closer than this touch.
const MARKER_PIXELS = 10;

const plots = new Map();
let plotly;
let queue = Promise.resolve();

/** Plotly reads tags and links in every label, so all of a user's text goes through this. */
export function label(text, most = 44) {
  return shorten(text, most)
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;");
}

/** The props of a trace that shows, for each point, the lines of plain text that `linesOf` gives. */
export function hovers(points, linesOf) {
  const hovertext = points.map((point, place) =>
    linesOf(point, place)
      .filter(Boolean)
      .map((line) => label(line, 90))
      .join("<br>"),
  );
  return { hovertext, hoverinfo: "text" };
}

export const title = (text) => ({ title: { text: label(text), standoff: 10 } });

/**
 * `figure()` gives `{data, layout}`, and is called again when one of `inputs` is another object.
 * The user's zoom is kept for as long as `view` stays the same. A click gives `onPoints` the
 * `customdata` of the nearest points that have any, whatever is drawn above them.
 */
export function plot({ description, inputs, view = "", size, onPoints }, figure) {
  const draw = (element) => {
    const all = [theme(), view, ...inputs];
    if (!plots.has(element)) resizes.observe(element);
    const drawn = plots.get(element)?.inputs;
    if (drawn?.every((input, place) => input === all[place])) return;
    const job = { inputs: all, figure, view, size, onPoints };
    plots.set(element, job);
    loadPlotly().then(
      () => inTurn(() => plots.get(element) === job && paint(element, job)),
      // Forgotten, so that the next redraw tries again.
      () => plots.delete(element),
    );
  };
  // Plotly sets classes on its element, so the size is no class.
  return h("div", {
    key: "plot",
    role: "group",
    "aria-label": description,
    "data-plot": size ?? "usual",
    draw,
    ...(size !== "small" && zoomProps),
  });
}

function loadPlotly() {
  return (plotly ??= new Promise((onload, reject) => {
    const onerror = ({ target }) => {
      plotly = undefined;
      target.remove();
      reject();
    };
    const props = { src: `${PREFIX}/static/plotly.min.js`, onload, onerror };
    document.head.append(Object.assign(document.createElement("script"), props));
  }));
}

/** One at a time, with a pause between, so that the page stays responsive. */
function inTurn(work) {
  queue = queue
    .then(() => new Promise((resolve) => setTimeout(resolve)))
    .then(work)
    .catch(reportError);
}

async function paint(element, { figure, view, size, onPoints }) {
  const { data, layout } = figure();
  const isSmall = size === "small";
  const config = {
    displayModeBar: isSmall ? false : "hover",
    modeBarButtons: [["zoom2d", "pan2d", "autoScale2d", "toImage"]],
    doubleClick: "autosize",
    displaylogo: false,
    showSendToCloud: false,
    showTips: false,
    typesetMath: false,
  };
  const full = { ...styled(layout, isSmall), uirevision: `view ${view}` };
  if (!isSmall && element.layout?.uirevision === full.uirevision) keepZoom(element, full);
  await Plotly.react(element, data, full, config);
  element.removeAllListeners("plotly_click");
  if (!onPoints) return;
  element.on("plotly_click", ({ points: [clicked] }) => {
    const found = nearest(data, clicked);
    if (found.length) onPoints(found);
  });
}

function nearest(data, { x, y, xaxis, yaxis }) {
  const points = data.flatMap((trace) =>
    (trace.customdata ?? []).map((value, place) => {
      const across = xaxis.d2p(trace.x[place]) - xaxis.d2p(x);
      return { value, pixels: Math.hypot(across, yaxis.d2p(trace.y[place]) - yaxis.d2p(y)) };
    }),
  );
  const reach = Math.min(MARKER_PIXELS, ...points.map(({ pixels }) => pixels + 1));
  return points.filter(({ pixels }) => pixels <= reach).map(({ value }) => value);
}

function styled(layout, isSmall) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: isSmall ? 11 : 12 };
  const axis = {
    gridcolor: colour("grid"),
    linecolor: colour("line"),
    zeroline: false,
    automargin: true,
    fixedrange: isSmall,
    exponentformat: "e",
  };
  return {
    font: { ...font, color: colour("muted") },
    paper_bgcolor: colour("surface"),
    plot_bgcolor: colour("surface"),
    // On the right, for half of the last label, which Plotly would otherwise hide.
    margin: { l: 8, r: 22, t: 8, b: 8 },
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "closest",
    hoverlabel: {
      bgcolor: colour("surface"),
      bordercolor: colour("line"),
      font: { ...font, color: colour("text") },
      align: "left",
    },
    modebar: {
      bgcolor: colour("surface"),
      color: colour("muted", 0.6),
      activecolor: colour("accent"),
    },
    // A finger on a plot should scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    ...layout,
    xaxis: { ...axis, showgrid: false, showline: true, autotickangles: [0, 90], ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
    ...(layout.yaxis2 && { yaxis2: { ...axis, ...layout.yaxis2 } }),
  };
}

const sizes = new WeakMap();
const resizes = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    const size = `${contentRect.width} ${contentRect.height}`;
    if (!target.isConnected) {
      resizes.unobserve(target);
      plots.delete(target);
      inTurn(() => target.data && Plotly.purge(target));
    } else if (sizes.has(target) && sizes.get(target) !== size) {
      inTurn(() => plots.has(target) && target.data && Plotly.relayout(target, { autosize: true }));
    }
    sizes.set(target, size);
  }
});
