// Zooming and moving a plot by keyboard, which Plotly does not offer.

const AXES = ["xaxis", "yaxis"];
const MOVE = 0.2;
const SCALES = { "+": 0.7, "=": 0.7, "-": 1 / 0.7 };
const MOVES = {
  ArrowLeft: ["xaxis", -MOVE],
  ArrowRight: ["xaxis", MOVE],
  ArrowDown: ["yaxis", -MOVE],
  ArrowUp: ["yaxis", MOVE],
};

export const zoomProps = {
  tabindex: 0,
  "aria-description": "+ and − zoom, arrows move, 0 resets",
  onkeydown(event) {
    const { currentTarget: plot, key } = event;
    if (!plot.layout || event.ctrlKey || event.metaKey || event.altKey) return;
    const changes = changesFor(plot, key);
    if (!changes.length) return;
    event.preventDefault();
    Plotly.relayout(plot, Object.fromEntries(changes));
  },
};

const zoomedAxes = (plot) => AXES.filter((axis) => plot.layout?.[axis].autorange === false);

/** Plotly's `uirevision` keeps only a zoom that was made with the pointer. */
export function keepZoom(plot, layout) {
  for (const axis of zoomedAxes(plot))
    Object.assign(layout[axis], { autorange: false, range: [...plot.layout[axis].range] });
}

function changesFor(plot, key) {
  const changed = (axis, scale, move) => {
    const [low, high] = plot.layout[axis].range;
    const [middle, half] = [(low + high) / 2 + move * (high - low), (scale * (high - low)) / 2];
    return [`${axis}.range`, [middle - half, middle + half]];
  };
  if (key === "0") return AXES.map((axis) => [`${axis}.autorange`, true]);
  if (key in SCALES) return AXES.map((axis) => changed(axis, SCALES[key], 0));
  // Until the plot is zoomed, the arrows scroll the page.
  const [axis, move] = MOVES[key] ?? [];
  return zoomedAxes(plot).includes(axis) ? [changed(axis, 1, move)] : [];
}
