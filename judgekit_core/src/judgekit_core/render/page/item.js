// Draws the JSON that render/items.py makes of an item.

const chip = (text, tone) => element("span", `chip ${tone ?? "plain"}`, text);
const label = (name) => element("span", "label", name.replaceAll("_", " "));
const plainView = (text) => textView(indented(text));
const jsonView = (value) => plainView(typeof value === "string" ? value : JSON.stringify(value));
const reasoningView = (text) => text && folded("reasoning", "reasoning", () => textView(text));

function fieldView([name, value]) {
  return element("div", "field", label(name), Array.isArray(value) ? turnsView(value) : plainView(value));
}

// Conversations

function callView(call) {
  const result = call.result ?? "";
  return element("div", "call",
    element("div", "code", element("b", "", call.name)),
    call.arguments != null && jsonView(call.arguments),
    (call.result != null || call.is_error) && folded(call.is_error ? "result fail" : "result",
      call.is_error ? "tool error" : "tool result", () => plainView(result), result.length < 200));
}

function turnView(turn, className = "") {
  const isLong = turn.role === "system" && turn.text.length > 300;
  return element("div", `turn ${turn.role} ${className}`,
    isLong ? folded("", label(turn.role), () => plainView(turn.text)) : label(turn.role),
    reasoningView(turn.reasoning),
    !isLong && turn.text && plainView(turn.text),
    turn.tool_calls.map(callView));
}

// `changed` has the [start, end] ranges of turns that the other side lacks. The rest is folded.
function turnsView(turns, changed = [], tag = "") {
  const views = (start, end, className) => turns.slice(start, end).map((turn) => turnView(turn, className));
  const unchanged = (start, end) => changed.length && end - start > 1
    ? [folded("gap", counted(end - start, "unchanged turn"), () => views(start, end))] : views(start, end);
  const parts = [];
  let shown = 0;
  for (const [start, end] of changed) {
    parts.push(...unchanged(shown, start), ...views(start, end, tag));
    shown = end;
  }
  return element("div", "turns", parts, unchanged(shown, turns.length));
}

// The turns before the output, which has a place of its own.
function earlierTurns({ messages = [], output }) {
  const last = messages.at(-1);
  return last?.role === "assistant" && !last.tool_calls.length && last.text === output ? messages.slice(0, -1) : messages;
}

// Call ids differ from run to run, and are no difference.
const turnKey = ({ role, text, tool_calls }) =>
  JSON.stringify([role, text, tool_calls.map((call) => [call.name, call.arguments, call.result])]);

// Context and scores

function passageView(id, text, marks = []) {
  // A passage that starts with its own number is cited by that one, and not by its position.
  const isNumbered = /^\d+$/.test(id) && /^\s*\[\d+\]/.test(text);
  return element("blockquote", "passage", id && !isNumbered && element("span", "source", `[${id}]`), textView(text, marks));
}

function contextView(passages, { quotes = [], open = false } = {}) {
  const marksIn = (text) => quotes
    .map((quote) => text.match(new RegExp(quote.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"), "i")))
    .filter((found) => found?.[0]).map((found) => [found.index, found.index + found[0].length])
    .sort((a, b) => a[0] - b[0]);
  return folded("context", passages[0]?.[0] === "" ? "context" : `context: ${counted(passages.length, "passage")}`,
    () => passages.map(([id, text]) => passageView(id, indented(text), marksIn(indented(text)))), open);
}

function claimView(claim, passages) {
  const text = passages[claim.passage];
  // The offsets count code points, as Python does.
  const offset = (position) => [...text].slice(0, position).join("").length;
  return element("div", "claim",
    chip(claim.supported ? "supported" : "not supported", claim.supported ? "pass" : "fail"),
    textView(claim.claim),
    !claim.supported && claim.reason && element("div", "muted", jsonView(claim.reason)),
    typeof text === "string" && Number.isInteger(claim.start) && Number.isInteger(claim.end)
      && passageView(claim.passage, text, [[offset(claim.start), offset(claim.end)]]));
}

// Any grader may use these keys, so each is drawn specially only when it has the expected shape.
function detailsViews(details, hasContext) {
  const rest = { ...details }, views = [];
  const { claims, evidence, passages } = rest;
  if (Array.isArray(claims) && claims.every((c) => typeof c?.claim === "string" && typeof c.supported === "boolean")) {
    const [supported, unsupported] = [true, false].map((wanted) => claims.filter((c) => c.supported === wanted));
    const texts = Object.entries(passages ?? {}).filter(([, text]) => typeof text === "string");
    const draw = (list) => list.map((claim) => claimView(claim, passages ?? {}));
    views.push(...draw(unsupported),
      supported.length && folded("", counted(supported.length, "supported claim"), () => draw(supported), !unsupported.length),
      unsupported.length && texts.length && !hasContext && contextView(texts));
    delete rest.claims;
    if (texts.length) delete rest.passages;
    if (unsupported.some((claim) => claim.claim === evidence)) delete rest.evidence;
  }
  if (typeof rest.evidence === "string") {
    views.push(evidence && element("blockquote", "", textView(evidence)));
    delete rest.evidence;
  }
  return [...views, Object.keys(rest).length && folded("raw", "details", () => jsonView(rest))];
}

const scoreChip = ([metric, text, tone]) => chip(`${metric}: ${text}`, tone);

function scoreView(score, answer, hasContext) {
  const [metric, , , reason] = score;
  return element("div", "score", scoreChip(score), reason && textView(reason),
    detailsViews(answer.details?.[metric], hasContext || answer.context));
}

function spentView([seconds, tokens, cost]) {
  const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
  const parts = [seconds != null && `${figure(seconds)} s`, tokens && counted(tokens, "token"), cost != null && `$${figure(cost)}`];
  return element("div", "spent muted", parts.filter(Boolean).join(" · "));
}

// Answers

// With `other`, what differs from it is marked: as removed on side 0, and as added on side 1.
function tryView(one, other, side, { openContext, hasContext }) {
  const inOrder = (read) => (side ? [read(other), read(one)] : [read(one), read(other)]);
  const tag = side ? "ins" : "del", turns = earlierTurns(one);
  const textOf = (answer) => indented(answer.output ?? "");
  const marks = other?.output != null && one.output != null ? differences(...inOrder(textOf))[side] : [];
  const changed = other?.messages ? hunks(...inOrder((answer) => earlierTurns(answer).map(turnKey))) : [];
  const calls = turns.flatMap((turn) => turn.tool_calls).length;
  return [
    element("div", marks.length ? "output compared" : "output",
      one.output === null ? element("div", "value muted", one.error ?? "(no output)") : textView(textOf(one), marks, tag)),
    ...one.scores.map((score) => scoreView(score, one, hasContext)),
    reasoningView(one.reasoning),
    turns.length && folded("conversation", `conversation: ${counted(turns.length, "turn")}, ${counted(calls, "tool call")}`,
      () => turnsView(turns, changed.map((hunk) => hunk.slice(2 * side, 2 * side + 2)), tag), true),
    one.context && contextView(one.context, { open: openContext }),
    one.spent && spentView(one.spent),
  ];
}

// The try that most needs reading: the first that failed or is unscored.
function mainTry(answer) {
  return answer.tries?.find((one) => one.scores.some(([, , tone]) => tone === "fail" || tone === "warn"))
    ?? answer.tries?.[0] ?? answer;
}

function answerView([name, answer], other, side, layout) {
  const main = mainTry(answer), against = other && mainTry(other);
  const isSame = side && !answer.tries && main.output != null && main.output === against?.output;
  const tries = answer.tries?.map((one, n) => folded("try", [`try ${n + 1} `, ...one.scores.map(scoreChip)],
    () => tryView(one, against, side, layout), one === main));
  return element("div", "answer", label(isSame ? `${name} (same output)` : name),
    tries ? [element("div", "means", `mean of ${tries.length} tries `, answer.scores.map(scoreChip)), ...tries]
      : tryView(answer, against, side, layout));
}

// `title` is the node that names the item. With `openContext`, passages start unfolded.
function itemView(item, title, openContext = false) {
  const layout = { openContext, hasContext: Boolean(item.context) };
  const against = (n) => item.compare ? item.answers[n ? 0 : 1]?.[1] : undefined;
  return element("article", "item",
    element("div", "heading", title, item.slice && chip(item.slice), item.tags.map((tag) => chip(...tag))),
    element("div", "fields sides", item.fields.map(fieldView)),
    element("div", "answers sides", item.answers.map((answer, n) => answerView(answer, against(n), n ? 1 : 0, layout))),
    item.remarks && element("div", "remarks", item.remarks.map(fieldView)),
    item.context && contextView(item.context, { quotes: item.quotes, open: openContext }));
}
