// A window on a session's events that starts near the end, and grows backwards on request.

import { events, follow, sessionPath } from "./api.js";
import { arrange, el, emptyState, report } from "./dom.js";
import { turnView } from "./turn-view.js";

const windowEvents = 200;
const mostTurns = 300;

export function conversation(id, signal, { onStored, onGone, onConnection }) {
  const column = el("div.column");
  const node = el("div.turns", { tabindex: 0, role: "region", "aria-label": "Conversation", onscroll, onclick }, column);
  const earlier = el("button.earlier", { onclick: () => loadEarlier().catch(report) }, "Show earlier turns");
  const views = new Map(), changed = new Set();
  let start = 0, following, pinned = true, lastTop = 0, scheduled = false, loading = false, restUntil = 0;

  const isAtEnd = () => node.scrollHeight - node.scrollTop - node.clientHeight < 40;

  function onscroll() {
    pinned = isAtEnd() || (pinned && node.scrollTop >= lastTop);
    lastTop = node.scrollTop;
  }

  /** What a person has just opened must not scroll away under a streaming answer. */
  function onclick({ target }) {
    if (!target.closest("summary")) return;
    pinned = false;
    setTimeout(() => (pinned = isAtEnd()), 50);
  }

  function scrollToEnd() {
    pinned = true;
    node.scrollTop = node.scrollHeight;
  }

  async function stored(after, until) {
    const found = [];
    for await (const event of events(`${sessionPath(id)}/events?after=${after}&until=${until}`, { signal })) {
      if (event.seq) found.push(event);
    }
    if (found.at(-1)?.seq !== until) throw new Error("The history came cut short. Try again.");
    return found;
  }

  /** Returns the cursor about a window before end, moved back to where a turn begins. */
  async function windowStart(end) {
    if (end <= windowEvents) return 0;
    const [first] = await stored(end - windowEvents, end - windowEvents + 1);
    return (first.turn ?? first.seq) - 1;
  }

  async function followFrom(end) {
    if (following) return;
    const mine = (following = new AbortController());
    try {
      start = await windowStart(end);
      views.clear();
      await follow(id, start, { signal: AbortSignal.any([signal, mine.signal]), onEvent, onConnection });
    } catch (error) {
      if (following !== mine) return;
      following = undefined;
      if (error.code === "not_found") onGone();
      else report(error);
    }
  }

  function unfollow() {
    following?.abort();
    following = undefined;
  }

  /** Events outside any turn, such as imported messages, each stand alone. */
  function viewOf(event) {
    const key = event.turn ?? event.seq;
    if (!views.has(key)) views.set(key, turnView(touch, signal));
    return views.get(key);
  }

  function onEvent(event) {
    if (event.turn || event.seq) viewOf(event).add(event);
    else views.forEach((view) => view.add(event)); // a reset
    if (event.seq) onStored(event);
    if (event.type === "turn_ended" && pinned && views.size > mostTurns) {
      unfollow();
      followFrom(event.seq);
    }
  }

  async function loadEarlier() {
    if (loading) return;
    loading = true;
    try {
      const from = await windowStart(start);
      const older = await stored(from, start);
      const fromEnd = node.scrollHeight - node.scrollTop;
      for (const [view, list] of Map.groupBy(older, viewOf)) view.prepend(list);
      [start, pinned] = [from, false];
      render();
      node.scrollTop = node.scrollHeight - fromEnd;
    } finally {
      loading = false;
    }
  }

  /** Rendering rests for a multiple of what it took, so a long answer cannot freeze the page. */
  function touch(view) {
    changed.add(view);
    if (scheduled) return;
    scheduled = true;
    setTimeout(() => {
      const began = performance.now();
      scheduled = false;
      if (following) render();
      restUntil = performance.now() + 3 * (performance.now() - began);
    }, Math.max(30, restUntil - performance.now()));
  }

  function render() {
    const due = [...changed];
    changed.clear();
    due.forEach((view) => view.render());
    arrange(column, [start > 0 && earlier, [...views].sort(([a], [b]) => a - b).map(([, view]) => view.node)]);
    if (pinned) scrollToEnd();
  }

  function showNew() {
    unfollow();
    views.clear();
    arrange(column, [emptyState("A new session", "It is stored with your first message.")]);
  }

  const resizes = new ResizeObserver(() => pinned && scrollToEnd());
  resizes.observe(node);
  signal.addEventListener("abort", () => resizes.disconnect());
  return { node, follow: followFrom, isFollowing: () => Boolean(following), showNew, scrollToEnd };
}
