// The calls that wait for a person.

import { post } from "./api.js";
import { arrange, el, keyed, report } from "./dom.js";
import { pretty } from "./format.js";

export function approvalTray(path, onAnswered) {
  const node = el("div.approvals", { role: "region", "aria-label": "Calls that need approval", "aria-live": "polite" });
  const cardsOf = keyed((call) => call.id, card);

  function card(call) {
    const reason = el("input", { placeholder: "Reason to deny", "aria-label": "Reason, if you deny" });
    const answer = (approve) => async () => {
      controls.disabled = true;
      try {
        await post(`${path}/approvals/${encodeURIComponent(call.id)}`, JSON.stringify({ approve, reason: approve ? "" : reason.value }));
        onAnswered();
      } catch (error) {
        controls.disabled = false;
        report(error);
      }
    };
    const controls = el("fieldset", null, reason,
      el("button.deny", { onclick: answer(false) }, "Deny"),
      el("button.primary.approve", { onclick: answer(true) }, "Approve"));
    return el("div.approval-card", null,
      el("h3", null, el("code", null, call.name), " needs your approval"),
      el("pre", { tabindex: 0 }, pretty(call.arguments)),
      controls);
  }
  return { node, update: (pending) => arrange(node, cardsOf(pending)) };
}
