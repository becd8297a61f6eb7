// The box in which a message is written, with the send and stop buttons.

import { el, icon, report } from "./dom.js";
import { randomID } from "./session-list.js";

export function composer(agents, onSend, onStop) {
  const text = el("textarea", { rows: 1, placeholder: "Write a message", "aria-label": "Message", dir: "auto", onkeydown });
  const agent = el("select", { "aria-label": "Agent", hidden: agents.length < 2 },
    agents.map(({ name, description }) => el("option", { value: name, title: description }, name)));
  const stop = el("button.stop", { type: "button", title: "Stop (Esc)", hidden: true, onclick: stopTurn }, icon("stop"), "Stop");
  const node = el("form.composer", { onsubmit }, text, agent, stop,
    el("button.primary.square", { "aria-label": "Send", title: "Send (Enter)" }, icon("send")));
  let current = agents[0].name, unsent;

  function stopTurn() {
    onStop();
    text.focus();
  }

  function onkeydown(event) {
    if (event.isComposing) return;
    if (event.key === "Escape" && !stop.hidden) stopTurn();
    if (event.key === "Enter" && !event.shiftKey) onsubmit(event);
  }

  /** A message that failed keeps its key, since it may have been stored all the same. */
  async function onsubmit(event) {
    event.preventDefault();
    if (!text.value.trim()) return;
    const sending = unsent?.text === text.value ? unsent : { text: text.value, key: randomID(16) };
    [text.value, unsent] = ["", undefined];
    try {
      await onSend({ text: sending.text, agent: agent.value === current ? "" : agent.value }, sending.key);
    } catch (error) {
      unsent = sending;
      text.value = [sending.text, text.value].filter(Boolean).join("\n");
      report(error);
    }
  }

  function update(info) {
    stop.hidden = !info || info.status === "idle";
    if (info && info.agent !== current) agent.value = current = info.agent;
  }
  return { node, update, focus: () => text.focus() };
}
