// One session: its heading, conversation, approvals, composer and state.

import { pause, poll, post, request, sessionPath } from "./api.js";
import { approvalTray } from "./approvals.js";
import { composer } from "./composer.js";
import { conversation } from "./conversation.js";
import { el, icon, iconButton, report, setText } from "./dom.js";
import { statusName } from "./format.js";
import { statePanel } from "./state-panel.js";

export function sessionView(id, agents, signal, onChange) {
  const path = sessionPath(id);
  const readOnly = /^(sub|tmp):/.test(id);
  const status = el("span.status", { role: "status" });
  const offline = el("span.chip.warn", { hidden: true }, "Reconnecting…");
  const state = statePanel();
  const input = composer(agents, send, () => post(`${path}/cancel`).catch(report));
  const approvals = approvalTray(path, input.focus);
  const turns = conversation(id, signal, {
    onStored: refresh,
    onGone: refresh,
    onConnection: (connected) => {
      if (connected && !offline.hidden) refresh();
      offline.hidden = connected;
    },
  });
  const remove = iconButton("trash", "Delete this session", confirmDelete);
  const node = el("section.pane.session", null,
    el("header.pane-head", null,
      el("a.button.quiet.square.back", { href: "#/sessions", "aria-label": "Back to the list" }, icon("back")),
      el("h1", { title: id }, el("bdi", null, id)), status, offline,
      el("span.actions", null, !readOnly && remove, iconButton("panel", "Show or hide the state", () => node.classList.toggle("toggled")))),
    el("div.talk", null, turns.node, !readOnly && el("div.dock", null, approvals.node, input.node)),
    state.node);

  let shown, stale = false, refreshing = false;

  /** Fetches where the session stands, one request at a time however many events call for it. */
  async function refresh(event) {
    if (shown && event?.seq <= shown.cursor) return;
    stale = true;
    if (refreshing) return;
    for (refreshing = true; stale && !signal.aborted; await pause(100)) {
      stale = false;
      try {
        show(await request(`${path}/info`, { signal }));
      } catch (error) {
        if (error.code === "not_found") show(undefined);
        else report(error);
      }
    }
    refreshing = false;
  }

  function show(info) {
    if (info?.status !== shown?.status) onChange();
    shown = info;
    status.dataset.status = info?.status ?? "idle";
    setText(status, info ? statusName(info.status) : "New");
    remove.hidden = !info;
    state.update(info);
    approvals.update(info?.pending ?? []);
    input.update(info);
    if (info) turns.follow(info.cursor);
    else turns.showNew();
  }

  async function send(message, key) {
    await post(`${path}/messages`, JSON.stringify(message), { Prefer: "respond-async", "Idempotency-Key": key });
    turns.scrollToEnd();
    refresh();
  }

  function confirmDelete() {
    const close = (confirmed) => async () => {
      dialog.close();
      if (!confirmed) return;
      try {
        await request(path, { method: "DELETE" });
        location.hash = "#/sessions";
        onChange();
      } catch (error) {
        report(error);
      }
    };
    const dialog = el("dialog.card", { "aria-label": "Delete this session?", onclose: () => dialog.remove() },
      el("h2", null, "Delete this session?"),
      el("p.muted", null, "Its history and state are removed for good, and a running turn is stopped."),
      el("div.actions", null, el("button", { onclick: close(false) }, "Keep"), el("button.danger", { onclick: close(true) }, "Delete")));
    node.append(dialog);
    dialog.showModal();
  }

  // Until there is a stream to follow, only asking shows that the session has come to be.
  poll(2000, signal, () => turns.isFollowing() || refresh());
  // On a phone, focus would cover the conversation with the keyboard.
  return { node, focus: () => matchMedia("(pointer: coarse)").matches || input.focus() };
}
