// Views describe the page with `h`, and `render` changes only what differs. So focus, scroll,
// selections and open details outlive a refresh. Strings always become text nodes, never markup.

const descriptions = new WeakMap();

/**
 * `tag` may end in classes: "td.number". Of the props, `key` names an element among its siblings,
 * and `draw(element)` takes charge of its content. Children, and the items of a list as `class`,
 * are left out if they are false or null.
 */
export function h(tag, props, ...children) {
  const [name, ...classes] = tag.split(".");
  classes.push(...[props?.class].flat().filter(Boolean));
  const kept = children.flat(Infinity).filter((child) => child != null && child !== false);
  return {
    name,
    props: { ...props, class: classes.join(" ") || null },
    children: kept.map((child) => (child.name ? child : { name: "#text", text: String(child) })),
  };
}

export function render(parent, children) {
  const existing = new Map(
    [...parent.childNodes].map((node) => [descriptions.get(node)?.id, node]),
  );
  const seen = new Map();
  const nodes = children.map((child) => {
    const kind = `${child.name} ${child.props?.key ?? ""}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    child.id = `${seen.get(kind)} ${kind}`;
    return existing.get(child.id) ?? create(child.name);
  });
  // Removed first, so that the rest need not move, which would take the focus away.
  const wanted = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!wanted.has(node)) node.remove();
  nodes.forEach((node, place) => {
    if (parent.childNodes[place] !== node)
      parent.insertBefore(node, parent.childNodes[place] ?? null);
    update(node, children[place]);
  });
}

function create(name) {
  return name === "#text" ? document.createTextNode("") : document.createElement(name);
}

function update(node, description) {
  const before = descriptions.get(node)?.props ?? {};
  descriptions.set(node, description);
  const { props, children, text } = description;
  if (!props) {
    if (node.data !== text) node.data = text;
    return;
  }
  // Before `value`, which a select can only take once it has its options.
  if (!props.draw) render(node, children);
  for (const name of Object.keys({ ...before, ...props })) {
    if (props[name] !== before[name]) setProp(node, name, props[name]);
  }
  props.draw?.(node);
}

function setProp(element, name, value) {
  if (name === "key" || name === "draw") return;
  // The attribute would come too late, since the element is already in the page.
  if (name === "autofocus") element.focus();
  else if (name.startsWith("on") || name === "value" || name === "checked") element[name] = value;
  else if (value == null || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}
