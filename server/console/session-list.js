// One page of sessions at a time, so that their number does not matter.

import { poll, request } from "./api.js";
import { arrange, el, icon, keyed, markCurrent, setText } from "./dom.js";
import { ago, statusName } from "./format.js";

const pageSize = 50;
const filters = [["", "All"], ["running", "Running"], ["awaiting_approval", "Needs approval"]];

export const sessionLink = (id) => `#/sessions/${encodeURIComponent(id)}`;

export function randomID(bytes) {
  return [...crypto.getRandomValues(new Uint8Array(bytes))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function sessionList(signal) {
  let status = "", trail = [""], next, selected, rows = [], latestRequest = 0;
  const rowsOf = keyed((session) => session.id, sessionRow);
  const list = el("nav.rows", { "aria-label": "Sessions", onkeydown: moveByArrows });
  const note = el("p.list-note", { role: "status" });
  const newer = el("button.quiet", { onclick: () => show(trail.slice(0, -1)) }, "Newer");
  const older = el("button.quiet", { onclick: () => next && show([...trail, next]) }, "Older");
  const pageNumber = el("span.muted");
  const pager = el("div.pager", { hidden: true }, newer, pageNumber, older);
  const filterButtons = filters.map(([value, label]) =>
    el("button", { value, "aria-pressed": String(value === status), onclick: () => filter(value) }, label));

  function filter(value) {
    status = value;
    filterButtons.forEach((button) => (button.ariaPressed = String(button.value === value)));
    show([""]);
  }

  async function show(pages) {
    [trail, next] = [pages.length ? pages : [""], undefined];
    await refresh();
    list.scrollTop = 0;
  }

  async function refresh() {
    const mine = ++latestRequest;
    try {
      const page = await request(`v1/sessions?${new URLSearchParams({ status, after: trail.at(-1), limit: pageSize })}`, { signal });
      if (mine === latestRequest) render(page);
    } catch (error) {
      setText(note, error.message);
    }
  }

  function render(page) {
    const focused = document.activeElement;
    rows = rowsOf(page.sessions);
    rows.forEach((row, i) => row.update(page.sessions[i]));
    arrange(list, rows.map((row) => row.node));
    if (list.contains(focused)) focused.focus({ preventScroll: true });
    select(selected);
    setText(note, rows.length ? "" : "No sessions here.");
    next = page.next;
    [newer.disabled, older.disabled] = [trail.length === 1, !next];
    pager.hidden = newer.disabled && older.disabled;
    setText(pageNumber, `Page ${trail.length}`);
  }

  /** Only one row is a tab stop. The arrow keys reach the others. */
  function select(id) {
    selected = id;
    const stop = rows.find((row) => row.node === document.activeElement) ?? rows.find((row) => row.id === id) ?? rows[0];
    for (const row of rows) {
      markCurrent(row.node, row.id === id);
      row.node.tabIndex = row === stop ? 0 : -1;
    }
  }

  poll(1500, signal, refresh);
  const node = el("aside.side", null,
    el("div.side-head", null,
      el("button.primary", { onclick: () => (location.hash = sessionLink(`chat-${randomID(4)}`)) }, icon("plus"), "New session"),
      openByID(),
      el("div.segments", { role: "group", "aria-label": "Filter by status" }, filterButtons)),
    note, list, pager);
  return { node, select, refresh };
}

function openByID() {
  const input = el("input", { type: "search", placeholder: "Open by id", "aria-label": "Open a session by its id" });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = sessionLink(input.value.trim());
    input.value = "";
  };
  return el("form", { onsubmit }, input);
}

function sessionRow({ id }) {
  const status = el("span.status"), updated = el("time.muted");
  const node = el("a.row", { href: sessionLink(id), title: id }, el("bdi.name", null, id), updated, status);
  function update(session) {
    status.dataset.status = session.status;
    setText(status, statusName(session.status));
    setText(updated, ago(session.updated));
  }
  return { id, node, update };
}

export function moveByArrows(event) {
  const { target, currentTarget: list } = event;
  const to = {
    ArrowDown: target.nextElementSibling, ArrowUp: target.previousElementSibling,
    Home: list.firstElementChild, End: list.lastElementChild,
  }[event.key];
  if (!to) return;
  event.preventDefault();
  to.focus();
}
