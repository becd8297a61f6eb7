// One turn on the page: the question, the timeline, and the answer as it streams.

import { arrange, el, keyed, picture, setText, verbatim } from "./dom.js";
import { failure, output, partsImages, partsText } from "./format.js";
import { markdown } from "./markdown.js";
import { timeline } from "./timeline.js";
import { Turn } from "./turn.js";

/** touch asks for a call of render soon. */
export function turnView(touch, signal) {
  let turn = new Turn(), history = [], ticking;
  const node = el("article.turn");
  const bars = timeline();
  const messageNodes = keyed((event) => event.seq, messageNode);
  const thinking = el("div.reasoning.draft"), draft = el("div.answer.draft"), outcome = el("p.outcome");
  let drafted = "";

  function add(event) {
    if (event.seq) history.push(event);
    turn.apply(event);
    touch(view);
  }

  function prepend(older) {
    const { draft } = turn;
    [turn, history] = [new Turn(), [...older, ...history]];
    history.forEach((event) => turn.apply(event));
    turn.draft = draft;
    touch(view);
  }

  function render() {
    const nodes = messageNodes(turn.messages);
    const asked = turn.messages[0]?.type === "accepted" ? 1 : 0;
    if (drafted !== turn.draft.text) draft.replaceChildren(markdown((drafted = turn.draft.text)));
    setText(thinking, turn.draft.reasoning);
    setText(outcome, outcomeText(turn));
    node.dataset.status = turn.status;
    arrange(node, [
      nodes.slice(0, asked), bars.update(turn), nodes.slice(asked),
      turn.draft.reasoning && thinking, drafted && draft, outcome.textContent && outcome,
    ]);
    clearTimeout(ticking);
    if (turn.status === "running" && !signal.aborted) ticking = setTimeout(() => node.isConnected && touch(view), 200);
  }

  const view = { node, add, prepend, render };
  return view;
}

function outcomeText({ status, error }) {
  if (status === "cancelled") return "Stopped";
  return status === "failed" ? failure(error) : "";
}

function messageNode({ type, message, user }) {
  const text = partsText(message.parts), reasoning = partsText(message.parts, "reasoning");
  if (type === "compacted") return folded("Earlier messages were summarised for the model", text);
  if (message.result) {
    const { name, error, parts } = message.result;
    return verbatim(name, error ? failure(error) : output(partsText(parts)));
  }
  if (message.role === "user") {
    return el("div.question", { dir: "auto" }, user && el("small", null, user), text, partsImages(message.parts).map(picture));
  }
  return (text || reasoning) && el("div.answer", null, reasoning && folded("Reasoning", reasoning), markdown(text));
}

function folded(title, text) {
  return el("details.reasoning", null, el("summary", null, title), text);
}
