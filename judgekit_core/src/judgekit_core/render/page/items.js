"use strict";
// Text from a run reaches the page through text nodes alone, never as markup.

const PAGE = 50;
const FILTERS = ["all", "worse", "better", "failed", "unscored"];
const CONTEXT_CHARS = 120;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function field(label, text, className = "") {
  const value = element("div", "value", text);
  value.dir = "auto";
  return element("div", className, element("span", "label", label), value);
}

function claimView(claim, passages) {
  const mark = element("span", `chip ${claim.supported ? "pass" : "fail"}`,
    claim.supported ? "supported" : "not supported");
  const view = element("div", "claim", mark, ` ${claim.claim}`);
  if (claim.start != null && passages?.[claim.passage] != null) {
    const text = [...passages[claim.passage]]; // offsets count code points, as Python does
    const part = (from, to) => text.slice(Math.max(from, 0), to).join("");
    view.append(element("blockquote", "",
      `[${claim.passage}, ${claim.start}–${claim.end}] ${part(claim.start - CONTEXT_CHARS, claim.start)}`,
      element("mark", "", part(claim.start, claim.end)),
      part(claim.end, claim.end + CONTEXT_CHARS)));
  }
  return view;
}

function scoreView(metric, side, lowerIsBetter) {
  const score = side.scores[metric];
  const details = side.details?.[metric] ?? {};
  const [tone, word] =
    score === null ? ["warn", "unscored"]
    : score !== 0 && score !== 1 ? ["plain", String(Number(score.toPrecision(3)))]
    : (score === 1) !== lowerIsBetter ? ["pass", "pass"] : ["fail", "fail"];
  const claims = Array.isArray(details.claims) ? details.claims : [];
  return element("div", "score",
    element("span", `chip ${tone}`, `${metric}: ${word}`), ` ${side.reasons[metric] ?? ""}`,
    details.evidence && element("blockquote", "", String(details.evidence)),
    ...claims.map((claim) => claimView(claim, details.passages)));
}

function itemView(row, lower) {
  const link = element("a", "", row.id);
  link.href = `#item=${encodeURIComponent(row.id)}`;
  const names = row.sides.length === 2 ? ["baseline", "candidate"] : ["output"];
  const sides = row.sides.map((side, index) => element("div", "",
    field(names[index], side.output ?? "(no output)", "output"),
    ...Object.keys(side.scores).map((metric) => scoreView(metric, side, lower.includes(metric))),
    side.passages.length && element("details", "score",
      element("summary", "muted", `retrieved: ${side.passages.map(([id]) => id).join(", ")}`),
      ...side.passages.map(([id, text]) => element("blockquote", "", `[${id}] ${text}`)))));
  return element("article", "item",
    element("div", "heading", link,
      row.slice && element("span", "chip plain", row.slice),
      row.worse && element("span", "chip fail", "worse"),
      row.better && element("span", "chip pass", "better"),
      row.note && element("span", "chip warn", row.note)),
    element("div", "sides",
      row.input && field("input", row.input), row.expected && field("expected", row.expected)),
    element("div", "sides", ...sides));
}

function browse(section) {
  const part = (selector) => section.querySelector(selector);
  const { rows, total, lower } = JSON.parse(part("script").textContent);
  const [list, more, search, slices] = [".list", ".more", "input", "select"].map(part);
  const has = (row, name) => name === "all" || row[name];
  let filter = "all", matching = rows, linked = null;

  const words = (row) => row.words ??= [row.id, row.slice, row.input, row.expected,
    ...row.sides.flatMap((side) => [side.output, ...Object.values(side.reasons)])].join("\n").toLowerCase();

  function showMore() {
    const next = matching.slice(list.children.length, list.children.length + PAGE);
    list.append(...next.map((row) => itemView(row, lower)));
    more.hidden = list.children.length >= matching.length;
  }

  function update() {
    const query = search.value.trim().toLowerCase();
    const found = rows.filter((row) =>
      (!slices.selectedIndex || row.slice === slices.value) && (!query || words(row).includes(query)));
    matching = found.filter((row) => has(row, filter));
    if (linked) matching = [linked, ...matching.filter((row) => row !== linked)];
    for (const button of part(".filters").children) {
      const count = found.filter((row) => has(row, button.value)).length;
      button.textContent = `${button.value} ${count.toLocaleString("en")}`;
      button.setAttribute("aria-pressed", button.value === filter);
    }
    const rest = total > rows.length ? ` The run file has all ${total.toLocaleString("en")}.` : "";
    part(".count").textContent =
      `${matching.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} items.${rest}`;
    list.replaceChildren();
    showMore();
    if (linked) {
      list.firstChild.classList.add("linked");
      list.firstChild.scrollIntoView();
    }
    linked = null;
  }

  function follow() {
    const id = new URLSearchParams(location.hash.slice(1)).get("item");
    linked = rows.find((row) => row.id === id);
    update();
  }

  const paired = rows.some((row) => row.sides.length === 2);
  for (const name of FILTERS.filter((name) => paired || !["worse", "better"].includes(name))) {
    const button = element("button", "");
    button.value = name;
    button.onclick = () => { filter = name; update(); };
    part(".filters").append(button);
  }
  slices.add(new Option("all slices"));
  for (const name of [...new Set(rows.map((row) => row.slice).filter(Boolean))].sort()) {
    slices.add(new Option(name, name));
  }
  slices.hidden = slices.length === 1;
  slices.onchange = search.oninput = update;
  more.onclick = showMore;
  // In a notebook's frame, a link would load the notebook itself.
  if (location.protocol === "about:") list.onclick = (event) => event.preventDefault();
  addEventListener("hashchange", follow);
  follow();
}

document.querySelectorAll(".items").forEach(browse);
for (const heading of document.querySelectorAll(".top > section h2")) {
  const jump = element("button", "", heading.lastChild.textContent);
  jump.onclick = () => heading.closest("section").scrollIntoView();
  document.getElementById("theme").before(jump);
}
document.getElementById("theme").onclick = () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
};
