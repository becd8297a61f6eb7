// Markdown blocks as DOM nodes. HTML in the source is text like any other.

import { el } from "./dom.js";
import { inline } from "./markdown-inline.js";

const maxDepth = 8;
const maxCharacters = 200_000;
const maxColumns = 32;

const fence = /^(\s*)(`{3,}(?!`)(?=[^`]*$)|~{3,})(.*)/;
const heading = /^ {0,3}(#{1,6})\s+(.*)/;
const rule = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const quote = /^ {0,3}> ?/;
const item = /^( *)([-*+]|\d{1,9}[.)]) +/;

export function markdown(text) {
  if (text.length > maxCharacters) return el("div.markdown", null, el("p", null, text));
  return el("div.markdown", null, blocks(text.split(/\r?\n/), 0));
}

/** Each reader takes the block that starts at line i, and returns it with the line after. */
function blocks(lines, depth) {
  const nodes = [];
  for (let i = 0; i < lines.length; ) {
    if (isBlank(lines[i])) {
      i++;
      continue;
    }
    const read = (depth < maxDepth && readerAt(lines, i)) || paragraph;
    const [node, next] = read(lines, i, depth);
    nodes.push(node);
    i = next;
  }
  return nodes;
}

function readerAt(lines, i) {
  const line = lines[i];
  if (fence.test(line)) return code;
  if (heading.test(line)) return title;
  if (rule.test(line)) return () => [el("hr"), i + 1];
  if (quote.test(line)) return quotation;
  if (item.test(line)) return list;
  return line.includes("|") && isTableRule(lines[i + 1] ?? "") ? table : undefined;
}

const isBlank = (line) => line.trim() === "";
const indentOf = (line) => line.length - line.trimStart().length;
const outdent = (line, width) => line.slice(Math.min(width, indentOf(line)));

/** Returns the first line from i on that fails test. */
function skip(lines, i, test) {
  while (i < lines.length && test(lines[i], i)) i++;
  return i;
}

function paragraph(lines, i) {
  const end = skip(lines, i + 1, (line, at) => !isBlank(line) && !readerAt(lines, at));
  return [el("p", { dir: "auto" }, inline(lines.slice(i, end).join("\n").trim())), end];
}

function title(lines, i) {
  const [, marks, text] = heading.exec(lines[i]);
  return [el(`h${Math.min(marks.length + 2, 6)}`, { dir: "auto" }, inline(text)), i + 1];
}

/** A fence that is still open, as in an answer that streams, runs to the end. */
function code(lines, i) {
  const [, indent, marks, language] = fence.exec(lines[i]);
  const closes = (text) => text.startsWith(marks) && !text.replaceAll(marks[0], "");
  const end = skip(lines, i + 1, (line) => !closes(line.trim()));
  const text = lines.slice(i + 1, end).map((line) => outdent(line, indent.length)).join("\n");
  return [el("pre", { tabindex: 0, "aria-label": `${language} code`.trim() }, el("code", null, text)), end + 1];
}

function quotation(lines, i, depth) {
  const end = skip(lines, i, (line) => quote.test(line));
  return [el("blockquote", null, blocks(lines.slice(i, end).map((line) => line.replace(quote, "")), depth + 1)), end];
}

function list(lines, i, depth) {
  const numberOf = (line) => parseInt(item.exec(line)[2], 10);
  const ordered = !isNaN(numberOf(lines[i]));
  const node = ordered ? el("ol", { start: numberOf(lines[i]) }) : el("ul");
  while (i < lines.length && item.test(lines[i]) && !rule.test(lines[i]) && isNaN(numberOf(lines[i])) !== ordered) {
    const [marker, indent] = item.exec(lines[i]);
    const end = skip(lines, i + 1, (line) => isBlank(line) || indentOf(line) >= indent.length + 2);
    const first = lines[i].slice(marker.length).replace(/^\[ \] /, "☐ ").replace(/^\[x\] /i, "☑ ");
    node.append(el("li", null, blocks([first, ...lines.slice(i + 1, end).map((line) => outdent(line, marker.length))], depth + 1)));
    i = end;
  }
  return [node, i];
}

function cells(line) {
  return line.trim().replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));
}

function isTableRule(line) {
  const columns = cells(line);
  return line.includes("|") && columns.length <= maxColumns && columns.every((cell) => /^:?-+:?$/.test(cell));
}

function table(lines, i) {
  const aligns = cells(lines[i + 1]).map((cell) => (cell.endsWith(":") ? (cell.startsWith(":") ? "center" : "right") : "left"));
  const row = (tag, line) => el("tr", null, cells(line).map((cell, at) => el(`${tag}.${aligns[at] ?? "left"}`, null, inline(cell))));
  const end = skip(lines, i + 2, (line) => line.includes("|"));
  const body = el("tbody", null, lines.slice(i + 2, end).map((line) => row("td", line)));
  return [el("div.table", { tabindex: 0 }, el("table", null, el("thead", null, row("th", lines[i])), body)), end];
}
