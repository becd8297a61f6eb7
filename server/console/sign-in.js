// The page that asks for a token.

import { token } from "./api.js";
import { el } from "./dom.js";

export function signInPage(problem, onSubmit) {
  const input = el("input", { id: "token", type: "password", required: true, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(input.value.trim());
    onSubmit();
  };
  return el("main.sign-in", null, el("form.card", { onsubmit },
    el("img", { src: "console/icon.svg", alt: "" }),
    el("h1", null, "Sign in to agent-runtime"),
    el("p.muted", null, "Open the link that the server printed, or paste a token. It is kept in this tab only."),
    el("label", { for: "token" }, "Token"),
    input,
    problem && el("p.problem", { role: "alert" }, problem),
    el("button.primary", null, "Sign in")));
}
