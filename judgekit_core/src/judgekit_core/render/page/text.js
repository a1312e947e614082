"use strict";
// Draws text. It reaches the page through text nodes alone, never as markup.

const FOLD = { context: 160, lines: 2, least: 240, long: 20_000 };
const RTL = /[\p{Script=Arabic}\p{Script=Hebrew}\p{Script=Syriac}\p{Script=Thaana}\p{Script=Nko}\p{Script=Adlam}]/u;
const CODE_LINE = /^(?: {2,}|\t)(?![\s]|[-*•+] |\d+[.)] )|^(?:def|class|import|from|return|function|const|let|fn|func|SELECT|FROM|WHERE|#include)\s|[{}]\s*$|\);\s*$/;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;

// A direction override would show text backwards, so it is replaced by a visible character.
const withoutOverrides = (child) => (typeof child === "string" ? child.replace(/[\u202d\u202e]/g, "\ufffd") : child);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.flat().filter(Boolean).map(withoutOverrides));
  return node;
}

const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

// A <details> whose content is built when it is first opened.
function folded(className, summary, build, open = false) {
  const node = element("details", className, element("summary", "", summary));
  const fill = () => node.open && node.children.length === 1 && node.append(element("div", "inside", build()));
  node.addEventListener("toggle", fill);
  node.open = open;
  fill();
  return node;
}

function isJson(text) {
  try {
    return /^\s*[[{]/.test(text) && Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

// Indents JSON token by token, because parsing it would round long numbers and reorder keys.
function indented(text) {
  if (!isJson(text)) return text;
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.min(depth, 40))}`;
  return text.match(JSON_TOKEN).map((token) => {
    if (token === "{" || token === "[") return depth++, token + line();
    if (token === "}" || token === "]") return depth--, line() + token;
    if (token[0] === '"') return JSON.stringify(JSON.parse(token));
    return token === "," ? token + line() : token === ":" ? ": " : token;
  }).join("");
}

// Most words decide, because the first one is often a citation or a label such as "Answer:".
function direction(line) {
  if (!RTL.test(line)) return "ltr";
  const words = line.replace(/\[[^\]]{0,80}\]|https?:\S+/g, " ").match(/[\p{L}\p{M}]+/gu) ?? [];
  return 2 * words.filter((word) => RTL.test(word)).length >= words.length ? "rtl" : "ltr";
}

// Runs of lines that share a font and a direction, as {start, end, font, dir}.
function paragraphs(text) {
  const lines = text.split(/(?<=\n)/), filled = lines.filter((line) => line.trim());
  const allCode = isJson(text)
    || (!text.includes("```") && 2 * filled.filter((line) => CODE_LINE.test(line)).length > filled.length);
  const runs = [];
  let start = 0, fence = null;
  for (const line of lines) {
    const edge = line.match(/^\s*(`{3,}|~{3,})(?=[^`]*$)/)?.[1];
    const font = allCode || fence || edge ? "code" : /^\s*\|.*\|\s*$/.test(line) ? "code table" : "prose";
    if (edge) fence = !fence ? edge : edge.startsWith(fence) ? null : fence;
    const last = runs.at(-1), end = start + line.length;
    const dir = font !== "prose" ? "ltr" : !line.trim() && last ? last.dir : direction(line);
    if (last?.font === font && last.dir === dir) last.end = end;
    else runs.push({ start, end, font, dir });
    start = end;
  }
  return runs;
}

// The stretches of `text` that are far from every mark, cut at the end of a line or a word.
function stretchesToFold(text, marks) {
  const found = [];
  const edges = [[0, 0], ...marks, [text.length, text.length]];
  for (let n = 1; n < edges.length; n++) {
    const offset = edges[n - 1][1], gap = text.slice(offset, edges[n][0]);
    const lines = gap.split(/(?<=\n)/);
    let head = lines.slice(0, FOLD.lines + 1).join(""), tail = lines.slice(-FOLD.lines - 1).join("");
    if (head.length > 2 * FOLD.context) head = head.slice(0, FOLD.context).replace(/\S{1,30}$/u, "");
    if (tail.length > 2 * FOLD.context) tail = tail.slice(-FOLD.context).replace(/^\S{1,30}/u, "");
    const start = n > 1 ? head.length : 0, end = gap.length - (n < edges.length - 1 ? tail.length : 0);
    const hidden = gap.slice(start, Math.max(start, end));
    if (hidden.length > FOLD.least || hidden.split("\n").length > 5) found.push([offset + start, offset + end]);
  }
  return found;
}

// `marks` are sorted [start, end] ranges to wrap in `tag`. The text far from them is folded.
function textView(text, marks = [], tag = "mark") {
  const runs = paragraphs(text);

  function marked(start, end) {
    const parts = [];
    for (const [from, to] of marks) {
      const [a, b] = [Math.max(from, start), Math.min(to, end)];
      if (a >= b) continue;
      parts.push(text.slice(start, a), element(tag, "", text.slice(a, b)));
      start = b;
    }
    return [...parts, text.slice(start, end)];
  }

  const stretch = (start, end) => runs
    .filter((run) => Math.max(run.start, start) < Math.min(run.end, end))
    .map((run) => Object.assign(
      element("div", run.font, marked(Math.max(run.start, start), Math.min(run.end, end))), { dir: run.dir }));

  const folds = marks.length ? stretchesToFold(text, marks) : text.length > FOLD.long ? [[FOLD.long, text.length]] : [];
  const word = marks.length && tag !== "mark" ? "unchanged" : "more";
  const parts = [];
  let shown = 0;
  for (const [start, end] of folds) {
    const lines = text.slice(start, end).trimEnd().split("\n").length;
    const size = lines > 2 ? counted(lines, `${word} line`) : counted(end - start, `${word} character`);
    parts.push(...stretch(shown, start), folded("gap", size, () => stretch(start, end)));
    shown = end;
  }
  return element("div", "value", parts, stretch(shown, text.length));
}
