// Start-up, the frame around the pages, and routing by the URL's fragment.

import { activityPage, recordActivity } from "./activity.js";
import { request, token } from "./api.js";
import { arrange, el, iconButton, markCurrent } from "./dom.js";
import { sessionsPage } from "./sessions.js";
import { signInPage } from "./sign-in.js";
import { toolsPage } from "./tools.js";

const pages = { sessions: sessionsPage, tools: toolsPage, activity: activityPage };
const themeKey = "agent-runtime theme";

let running = new AbortController();

/** Moves a token out of the link, so that it stays in no bookmark or history entry. */
function takeTokenFromLink() {
  const [, given] = /^#token=(.*)/.exec(location.hash) ?? [];
  if (given === undefined) return false;
  token.set(decoded(given));
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

async function start() {
  running.abort();
  const { signal } = (running = new AbortController());
  try {
    showConsole(await request("v1/service", { signal }), signal);
  } catch (error) {
    if (signal.aborted) return;
    const untried = error.code === "unauthenticated" && !token.get();
    document.body.replaceChildren(signInPage(untried ? "" : error.message, start));
    document.querySelector("input").focus();
  }
}

function showConsole(service, signal) {
  const links = Object.keys(pages).map((name) => el("a", { href: `#/${name}` }, name[0].toUpperCase() + name.slice(1)));
  const main = el("main");
  document.body.replaceChildren(el("div.app", null,
    service.demo && el("div.demo", { role: "note" }, el("strong", null, "Demo"), service.demo),
    el("header.top", null,
      el("span.brand", null, el("img", { src: "console/icon.svg", alt: "" }), el("span", null, "agent-runtime")),
      el("nav", { "aria-label": "Pages" }, links),
      service.tenant && el("span.chip.tenant", { title: "Tenant" }, service.tenant),
      iconButton("theme", "Switch between light and dark", switchTheme),
      token.get() && iconButton("leave", "Sign out", signOut)),
    main));

  let page, leaving;
  function route() {
    const [, asked, item = ""] = /^#\/(\w+)\/?(.*)/.exec(location.hash) ?? [];
    const name = Object.hasOwn(pages, asked) ? asked : "sessions";
    if (page?.name !== name) {
      leaving?.abort();
      leaving = new AbortController();
      page = { name, ...pages[name](service, AbortSignal.any([signal, leaving.signal])) };
      arrange(main, [page.node]);
    }
    links.forEach((link) => markCurrent(link, link.hash === `#/${name}`));
    page.open?.(decoded(item));
  }
  addEventListener("hashchange", route, { signal });
  addEventListener("unauthenticated", start, { signal });
  recordActivity(signal);
  route();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem(themeKey, (dataset.theme = dark ? "light" : "dark"));
}

function signOut() {
  token.forget();
  start();
}

document.documentElement.dataset.theme = localStorage.getItem(themeKey) ?? "";
addEventListener("hashchange", () => takeTokenFromLink() && start());
takeTokenFromLink();
start();
