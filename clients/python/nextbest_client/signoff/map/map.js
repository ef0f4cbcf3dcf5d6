// The map of a network and its plan, for the dashboard and the sign-off: one panel for the changes
// and one for the areas, which zoom, move and point together.

import { areasLayer, changesLayer, detailsOf, factsOf } from "./map-layers.js";
import { html, inSight, picture, svg } from "./map-panel.js";
import { holds, layOut, outline, turn } from "./map-sectors.js";

const ZOOM_STEP = 1.6;
// In pixels to the metre.
const MAX_SCALE = 50;
const FOUND_PIXELS = 30;
const NEAR_PIXELS = 8;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const maps = new WeakMap();

/**
 * `content` has a study's `groups` and `objectives`, and its `plan` if there is one.
 * Drawing again keeps what the user has chosen.
 */
export function drawMap(root, content) {
  if (!maps.has(root)) maps.set(root, new NetworkMap(root, content.groups));
  maps.get(root).show(content);
}

class NetworkMap {
  view = { x: 0, y: 0, zoom: 1 };
  panels = [];

  constructor(root, groups) {
    this.layout = layOut(groups);
    this.tip = html("div", { class: "map-tip", role: "status" });
    this.frame = html("div", { class: "map-panels" });
    this.remark = html("p", { class: "map-remark" });
    this.root = root;
    root.classList.add("map");
    root.append(this.controls(), this.frame, this.remark, this.tip);
    new ResizeObserver(() => this.paintSoon()).observe(root);
  }

  controls() {
    const button = (text, label, onclick) =>
      html("button", { type: "button", "aria-label": label, onclick }, text);
    const label = "Find a cell or area";
    const oninput = ({ target }) => this.find(target);
    return html(
      "div",
      { class: "map-controls" },
      html("input", { type: "search", placeholder: label, "aria-label": label, oninput }),
      html("span", {}, "Drag to move. Ctrl and the wheel zoom."),
      button("+", "Zoom in", () => this.zoomBy(ZOOM_STEP)),
      button("−", "Zoom out", () => this.zoomBy(1 / ZOOM_STEP)),
      button("Fit", "Show the whole map", () => this.zoomBy(0)),
    );
  }

  show(content) {
    if (this.content && this.content.plan === content.plan) return;
    this.content = content;
    this.facts = factsOf(content);
    // The azimuth is the periodic parameter whose live value is the group's.
    this.turnOf = (group) =>
      this.facts
        .get(group)
        .changes.find((each) => each.turn && turn(each.live, group.azimuth ?? NaN) === 0)?.turn;
    this.sectors = this.layout.masts.flatMap((mast) => mast.sectors);
    const parts = this.sectors.flatMap(({ group }) => this.facts.get(group).parts);
    // The guarded ones come first in the plan.
    const placed = new Set(parts.map(({ metric }) => metric));
    const metrics = new Set(content.plan?.parts?.map(({ metric }) => metric));
    this.metrics = [...metrics].filter((metric) => placed.has(metric));
    this.remark.textContent = this.remarks(parts.length).join(" ");
    this.arrange();
  }

  remarks(placedParts) {
    const { plan } = this.content;
    const groups = this.sectors.map(({ group }) => group);
    const drawn = new Set(groups.flatMap((group) => this.facts.get(group).changes));
    const missing = Object.entries({
      changes: plan?.changes.filter((each) => !each.becomes && !drawn.has(each)).length ?? 0,
      "results of areas": (plan?.parts?.length ?? 0) - placedParts,
    }).filter(([, count]) => count > 0);
    return [
      groups.some(({ azimuth }) => azimuth != null) && "A wedge points along its live azimuth.",
      groups.some(({ azimuth }) => azimuth == null) && "A disc has no azimuth.",
      this.layout.masts.some(({ sectors }) =>
        sectors.some((one, n) => n && one.inner === sectors[n - 1].outer),
      ) && "Cells that would cover each other, such as two bands, lie one beyond the other.",
      groups.some(this.turnOf) && "An arrow shows a turn.",
      ...missing.map(
        ([what, count]) =>
          `Not drawn, for want of a position: ${count.toLocaleString("en")} of the ${what}.`,
      ),
    ].filter(Boolean);
  }

  arrange() {
    const { content, facts, metrics } = this;
    if (!metrics.includes(this.metric)) [this.metric] = metrics;
    this.panels = [this.panel(changesLayer(content, facts))];
    if (metrics.length)
      this.panels.push(this.panel(areasLayer(content, facts, this.metric), this.metricChooser()));
    this.frame.replaceChildren(...this.panels.map(({ figure }) => figure));
    this.paint();
  }

  metricChooser() {
    if (this.metrics.length === 1) return html("bdi", {}, this.metric);
    const onchange = ({ target }) => {
      this.metric = this.metrics[target.selectedIndex];
      this.arrange();
      this.frame.querySelector("select").focus();
    };
    const options = this.metrics.map((metric) =>
      html("option", { selected: metric === this.metric ? "" : null }, metric),
    );
    return html("select", { "aria-label": "Metric of the areas", onchange }, options);
  }

  panel(layer, chooser) {
    const panel = {
      layer,
      only: null,
      drawn: svg("g", {}),
      pointer: svg("path", { class: "pointed" }),
    };
    panel.canvas = svg(
      "svg",
      {
        tabindex: 0,
        role: "img",
        "aria-label": `${layer.title}, on a map. + and − zoom, arrows move, 0 resets.`,
        class: layer.isPredicted ? "predicted" : null,
        ...this.handlers(panel),
      },
      panel.drawn,
      panel.pointer,
    );
    const caption = html("figcaption", {}, html("b", {}, layer.title), chooser);
    panel.figure = html("figure", {}, caption, panel.canvas, this.legend(panel));
    return panel;
  }

  /** An entry counts its groups, and a click on it shows only those. */
  legend(panel) {
    const counts = new Map();
    for (const key of this.sectors.flatMap(({ group }) => panel.layer.keysOf(group)))
      counts.set(key, (counts.get(key) ?? 0) + 1);
    const entries = panel.layer.legend.filter(({ key }) => counts.has(key));
    const buttons = entries.map(({ key, label, colour }) => {
      const onclick = () => {
        panel.only = panel.only === key ? null : key;
        entries.forEach((each, place) => (buttons[place].ariaPressed = each.key === panel.only));
        this.paint();
      };
      return html(
        "button",
        { type: "button", "aria-pressed": "false", onclick },
        html("i", { style: colour && `background: ${colour}` }),
        `${label} `,
        html("span", {}, `(${counts.get(key).toLocaleString("en")})`),
      );
    });
    return html("div", { class: "map-legend" }, buttons);
  }

  handlers(panel) {
    let grip;
    const at = ({ clientX, clientY }) => {
      const { left, top } = panel.canvas.getBoundingClientRect();
      return { x: clientX - left, y: clientY - top };
    };
    return {
      onpointerdown: (event) => {
        grip = event.button ? null : at(event);
        panel.canvas.setPointerCapture(event.pointerId);
        this.point(panel, this.sectorAt(at(event)));
      },
      onlostpointercapture: () => (grip = null),
      onpointermove: (event) => {
        if (!grip) return this.point(panel, this.sectorAt(at(event)));
        const [from, to] = [grip, (grip = at(event))];
        this.moveBy(from.x - to.x, from.y - to.y);
      },
      // A finger leaves as soon as it has tapped.
      onpointerleave: ({ pointerType }) => pointerType === "mouse" && this.point(),
      ondblclick: () => this.zoomBy(0),
      onwheel: (event) => {
        if (!event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        this.zoomBy(Math.exp(-Math.max(-50, Math.min(50, event.deltaY)) / 100), at(event));
      },
      onkeydown: (event) => {
        const factor = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, 0: 0 }[event.key];
        // Until the map is zoomed, the arrows scroll the page.
        const move = this.view.zoom > 1 && ARROWS[event.key];
        if ((factor == null && !move) || event.ctrlKey || event.metaKey || event.altKey) return;
        event.preventDefault();
        if (move) this.moveBy(...move.map((way) => (way * this.view.width) / 5));
        else this.zoomBy(factor);
      },
    };
  }

  /** What lies `about` a point stays there. */
  zoomBy(factor, about) {
    const { view } = this;
    const [x, y] = about ? [about.x - view.width / 2, about.y - view.height / 2] : [0, 0];
    const zoom = Math.max(1, Math.min(view.zoom * factor, MAX_SCALE / view.fit));
    const growth = zoom / view.zoom;
    Object.assign(view, { zoom, scale: zoom * view.fit });
    this.moveBy(x * (growth - 1), y * (growth - 1));
  }

  /** In pixels, and no further than the network reaches. */
  moveBy(across, down) {
    const { view, layout } = this;
    const within = (value, size) => {
      const most = view.zoom > 1 ? size / 2 : 0;
      return Math.max(-most, Math.min(most, value));
    };
    view.x = within(view.x + across / view.scale, layout.width);
    view.y = within(view.y + down / view.scale, layout.height);
    this.paintSoon();
  }

  find(field) {
    const wanted = field.value.trim().toLowerCase();
    const first = (isMatch) => this.sectors.find(({ group }) => isMatch(group.name.toLowerCase()));
    const sector =
      wanted && (first((name) => name === wanted) ?? first((name) => name.includes(wanted)));
    field.ariaInvalid = wanted && !sector ? "true" : null;
    if (!sector) return this.point();
    const { x, y, reach } = this.layout.masts.find((mast) => mast.sectors.includes(sector));
    const zoom = Math.max(1, FOUND_PIXELS / reach / this.view.fit);
    Object.assign(this.view, { x, y, zoom });
    this.moveBy(0, 0);
    this.paint();
    const spot = this.spots.find(({ mast }) => mast.sectors.includes(sector));
    this.point(this.panels[0], { ...spot, sector });
  }

  /** Sectors too small to aim at are caught from nearby. */
  sectorAt({ x, y }) {
    const distance = ({ centre }) => Math.hypot(x - centre.x, y - centre.y);
    const near = this.spots.filter((spot) => distance(spot) <= Math.max(spot.reach, NEAR_PIXELS));
    for (const spot of near.sort((one, other) => distance(one) - distance(other))) {
      const size = Math.max(spot.reach, NEAR_PIXELS);
      const offset = [(x - spot.centre.x) / size, (y - spot.centre.y) / size];
      const sector = spot.mast.sectors.find((each) => holds(each, ...offset));
      if (sector) return { ...spot, sector };
    }
  }

  point(panel, found) {
    const path = found ? outline(found.centre, found.reach, found.sector) : "";
    for (const { pointer } of this.panels) pointer.setAttribute("d", path);
    if (!found) return this.tip.replaceChildren();
    const { group } = found.sector;
    const lines = detailsOf(group, this.facts.get(group), this.content);
    this.tip.replaceChildren(
      html("b", {}, group.name),
      ...lines.map((line) => html("div", {}, line)),
    );
    const [whole, own] = [this.root, panel.canvas].map((each) => each.getBoundingClientRect());
    const left = own.left - whole.left + found.centre.x - this.tip.offsetWidth / 2;
    const gap = found.reach + 8;
    const down = found.centre.y > this.view.height / 2 ? -gap - this.tip.offsetHeight : gap;
    this.tip.style.left = `${Math.max(0, Math.min(left, whole.width - this.tip.offsetWidth))}px`;
    this.tip.style.top = `${own.top - whole.top + found.centre.y + down}px`;
  }

  paintSoon() {
    this.due ??= requestAnimationFrame(() => this.paint());
  }

  paint() {
    cancelAnimationFrame(this.due);
    this.due = null;
    const { view, layout, panels } = this;
    const { width } = panels[0].canvas.getBoundingClientRect();
    if (!width) return;
    const shape = Math.max(0.5, Math.min(1.1, layout.height / layout.width));
    const height = Math.round(Math.min(640, width * shape));
    const fit = Math.min(width / layout.width, height / layout.height);
    Object.assign(view, { width, height, fit, scale: fit * view.zoom });
    this.spots = inSight(layout, view);
    this.point();
    for (const { layer, canvas, drawn, only } of panels) {
      canvas.setAttribute("viewBox", `0 0 ${width} ${height}`);
      canvas.classList.toggle("zoomed", view.zoom > 1);
      drawn.replaceChildren(...picture(layer, this.spots, view, only, this.turnOf));
    }
  }
}
