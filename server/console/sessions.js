// The sessions page: the list beside one open session.

import { arrange, el, emptyState } from "./dom.js";
import { sessionList } from "./session-list.js";
import { sessionView } from "./session-view.js";

export function sessionsPage(service, signal) {
  const list = sessionList(signal);
  const node = el("div.split");
  let closing;

  function open(id) {
    closing?.abort();
    closing = new AbortController();
    const view = id && sessionView(id, service.agents, AbortSignal.any([signal, closing.signal]), list.refresh);
    list.select(id);
    node.classList.toggle("opened", Boolean(id));
    arrange(node, [list.node, view ? view.node : el("section.pane", null,
      emptyState("No session is open", "Pick one from the list, or start a new one to talk to an agent."))]);
    if (view) view.focus();
  }
  return { node, open };
}
