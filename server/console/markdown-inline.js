// Markdown within a line, as DOM nodes and strings.

import { el } from "./dom.js";

const maxDepth = 4;

// Every repetition is bounded, so that no text can make matching slow.
const token = new RegExp([
  /\\(?<escaped>[!-/:-@[-`{-~])/,
  /(?<ticks>`{1,3})(?<code>[^`][^\n]{0,1000}?)\k<ticks>(?!`)/,
  /(?<image>!?)\[(?<label>[^[\]\n]{0,500})\]\((?<target>(?:[^\s()]|\([^\s()]{0,200}\)){1,2000})(?: "[^"\n]{0,200}")?\)/,
  /<(?<angled>https?:\/\/[^\s<>]{1,2000})>/,
  /(?<bare>https?:\/\/[!#-'*-;=?-Z_a-z~]{0,2000}[\w/#=])/,
  /\*\*\*(?<both>[^\s*][^*]{0,1000})\*\*\*/,
  /\*\*(?<strong>[^\s*][^]{0,1000}?)\*\*(?!\*)/,
  /(?<!\w)__(?<underStrong>[^\s_][^\n]{0,1000}?)__(?!\w)/,
  /(?<![\w*])\*(?<emphasis>[^\s*][^*\n]{0,1000})(?<!\s)\*/,
  /(?<!\w)_(?<underEmphasis>[^\s_][^_\n]{0,1000})_(?!\w)/,
  /~~(?<struck>[^\s~][^~\n]{0,1000})~~/,
].map((pattern) => pattern.source).join("|"), "g");

export function inline(text, depth = 0) {
  if (depth >= maxDepth) return [text];
  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(token)) {
    nodes.push(text.slice(end, match.index), render(match.groups, (inner) => inline(inner, depth + 1)));
    end = match.index + match[0].length;
  }
  nodes.push(text.slice(end));
  return nodes;
}

function render({ escaped, code, image, label, target, angled, bare, both, strong, underStrong, emphasis, underEmphasis, struck }, nested) {
  if (escaped) return escaped;
  if (code) return el("code", null, code);
  // Loading an image would hand its URL, and whatever a model put in it, to another host.
  if (image) return link(target, `Image: ${label || target}`);
  if (target) return link(target, label ? nested(label) : target);
  if (angled || bare) return link(angled ?? bare, angled ?? bare);
  if (both) return el("strong", null, el("em", null, nested(both)));
  if (strong || underStrong) return el("strong", null, nested(strong ?? underStrong));
  if (struck) return el("del", null, nested(struck));
  return el("em", null, nested(emphasis ?? underEmphasis));
}

function link(target, content) {
  if (!/^(https?:\/\/|mailto:)/i.test(target)) return el("span", null, content);
  return el("a", { href: target, title: target, target: "_blank", rel: "noopener noreferrer" }, content);
}
