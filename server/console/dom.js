// Building the page. A string child is always a text node, never markup.

/** Makes an element from "tag.class.class", attributes (onX are listeners) and children. */
export function el(spec, attributes, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  return fill(node, attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(2)) if (child) node.append(child);
  return node;
}

/** Gives parent these children, moving as few as it can, so that focus and selection stay. */
export function arrange(parent, children) {
  const wanted = new Set(children.flat().filter(Boolean));
  for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
  let place = parent.firstChild;
  for (const child of wanted) {
    if (child === place) place = place.nextSibling;
    else parent.insertBefore(child, place);
  }
}

/** Returns a function that maps items to views, and reuses the view of a key that it saw last time. */
export function keyed(keyOf, make) {
  let views = new Map();
  return (items) => {
    views = new Map(items.map((item) => [keyOf(item), views.get(keyOf(item)) ?? make(item)]));
    return [...views.values()];
  };
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function markCurrent(link, current) {
  link.ariaCurrent = current ? "page" : null;
}

const icons = {
  plus: "M12 5v14M5 12h14",
  back: "M15 5l-7 7 7 7",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7 7h10v10H7z",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  panel: "M4 5h16v14H4zM15 5v14",
  theme: "M20 14.5A8 8 0 019.5 4 8 8 0 1020 14.5z",
  leave: "M10 5H5v14h5M15 8l4 4-4 4M19 12H9",
};

export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: icons[name] }));
}

export function iconButton(name, label, onclick) {
  return el("button.quiet.square", { type: "button", "aria-label": label, title: label, onclick }, icon(name));
}

export function emptyState(title, text) {
  return el("div.empty", null, el("h2", null, title), el("p", null, text));
}

/** A labelled block of text that is shown as it is. */
export function verbatim(label, text, tone = "plain") {
  return el(`div.verbatim.${tone}`, null, el("h4", null, label), el("pre", { tabindex: 0 }, text));
}

export function picture({ media_type: type, data }) {
  return el("img.picture", { src: `data:${type};base64,${data}`, alt: "Attached image" });
}

/** Shows an error for a few seconds. One that comes from leaving a page is none. */
export function report(error) {
  if (error.name === "AbortError") return;
  document.querySelector(".toast")?.remove();
  const toast = el("div.toast", { role: "alert" }, error.message);
  document.body.append(toast);
  setTimeout(() => toast.remove(), 6000);
}
