// What opens under a bar of the timeline.

import { el, picture, verbatim } from "./dom.js";
import { failure, output, partsImages, partsText, pretty } from "./format.js";
import { sessionLink } from "./session-list.js";

export function spanDetails({ call, result, error, changes, reply, answer, session, end }) {
  return [
    reply && verbatim("Agent", reply.agent),
    reply && verbatim("Reply", replyText(reply.message)),
    call && verbatim("Arguments", pretty(call.arguments)),
    answer && verbatim(answer.approved ? "Approved" : "Denied", answer.text || "No reason was given."),
    error && verbatim("Error", failure(error), "bad"),
    result && !error && verbatim("Result", output(partsText(result.parts))),
    result?.data !== undefined && verbatim("Data", pretty(result.data)),
    partsImages(result?.parts).map(picture),
    changes?.length > 0 && verbatim("State changes", changes.map(changeText).join("\n")),
    session && el("a", { href: sessionLink(session) }, "Open the sub-agent's session"),
    end === undefined && el("p.muted", null, "Not finished yet."),
  ];
}

function replyText({ calls, parts }) {
  return calls ? `Calls ${calls.map((call) => call.name).join(", ")}` : partsText(parts);
}

function changeText({ op, key, value }) {
  return op === "delete" ? `delete ${key}` : `${op} ${key} ${pretty(value)}`;
}
