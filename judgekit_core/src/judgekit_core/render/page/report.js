// The report's lists of items: filters, search and links.

const PAGE = 50;
const FIRST_FILTERS = ["worse", "better", "failed", "unscored"];
const addressOf = (id) => `#item=${encodeURIComponent(id)}`;
const linkTo = (id) => Object.assign(element("a", "", id), { href: addressOf(id) });

// The texts within a JSON value.
function textsIn(value, found = []) {
  if (typeof value === "string") found.push(value);
  else if (value && typeof value === "object") for (const part of Object.values(value)) textsIn(part, found);
  return found;
}

// Sets up one list. Returns its items by id, and a function that brings one into view.
function browse(section, position) {
  const part = (selector) => section.querySelector(selector);
  const { rows, total } = JSON.parse(document.querySelectorAll("script[type]")[position].textContent);
  const [controls, pinned, list, more, search, slices] = [".controls", ".pinned", ".list", ".more", "input", "select"].map(part);
  const has = (row, tag) => tag === "all" || row.tags.some(([name]) => name === tag);
  const words = (row) => row.words ??= textsIn([row.id, row.slice, row.context,
    ...[row.fields, row.answers, row.remarks ?? []].flat().map(([, value]) => value)]).join("\n").toLowerCase();
  const draw = (row) => itemView(row, linkTo(row.id));
  let filter = "all", matching = rows;

  function showMore() {
    list.append(...matching.slice(list.children.length, list.children.length + PAGE).map(draw));
    more.hidden = list.children.length >= matching.length;
  }

  function update() {
    const query = search.value.trim().toLowerCase();
    const found = rows.filter((row) =>
      (!slices.selectedIndex || row.slice === slices.value) && (!query || words(row).includes(query)));
    matching = found.filter((row) => has(row, filter));
    for (const button of part(".filters").children) {
      const count = found.filter((row) => has(row, button.value)).length;
      button.textContent = `${button.value} ${count.toLocaleString("en")}`;
      button.setAttribute("aria-pressed", button.value === filter);
    }
    const rest = total > rows.length ? ` Another ${(total - rows.length).toLocaleString("en")} do not fit on this page.` : "";
    part(".count").textContent = `${matching.length.toLocaleString("en")} of ${counted(rows.length, "item")}.${rest}`;
    pinned.replaceChildren();
    list.replaceChildren();
    showMore();
  }

  // The list keeps its order and its filters. An item that is not in it yet goes above it.
  function reveal(row) {
    let node = list.children[matching.indexOf(row)];
    if (!node) pinned.replaceChildren(node = draw(row));
    node.classList.add("linked");
    section.style.setProperty("--covered", `${getComputedStyle(controls).position === "sticky" ? controls.offsetHeight : 0}px`);
    return node;
  }

  const tags = new Set(rows.flatMap((row) => row.tags.map(([name]) => name)));
  for (const value of new Set(["all", ...FIRST_FILTERS.filter((name) => tags.has(name)), ...tags])) {
    part(".filters").append(Object.assign(element("button", ""), { value, onclick() { filter = value; update(); } }));
  }
  slices.add(new Option("all slices"));
  for (const name of [...new Set(rows.map((row) => row.slice).filter(Boolean))].sort()) {
    slices.add(new Option(name, name));
  }
  slices.hidden = slices.length === 1;
  slices.onchange = search.oninput = update;
  more.onclick = showMore;
  update();
  return { byId: new Map(rows.map((row) => [row.id, row])), reveal };
}

const lists = [...document.querySelectorAll(".items")].map(browse);
const listWith = (id) => lists.find(({ byId }) => byId.has(id));

function follow(hash) {
  const id = new URLSearchParams(hash.slice(1)).get("item"), found = listWith(id);
  document.querySelector(".linked")?.classList.remove("linked");
  return found?.reveal(found.byId.get(id));
}

for (const table of document.querySelectorAll("table")) {
  const column = [...table.tHead.rows[0].cells].findIndex((cell) => cell.textContent === "id");
  for (const { cells } of column < 0 ? [] : table.tBodies[0].rows) {
    if (listWith(cells[column]?.textContent)) cells[column].replaceChildren(linkTo(cells[column].textContent));
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const address = link.getAttribute("href"), isOwn = link.closest(".item");
  // A notebook's frame has no address of its own to change.
  if (location.protocol !== "about:") history[isOwn ? "replaceState" : "pushState"](null, "", address);
  const node = follow(address);
  if (!isOwn) node.scrollIntoView();
});
addEventListener("hashchange", () => follow(location.hash)?.scrollIntoView());
follow(location.hash)?.scrollIntoView();

for (const heading of document.querySelectorAll(".top > section > h2, .top > section > header > h2")) {
  const jump = element("button", "", heading.lastChild.textContent);
  jump.onclick = () => heading.closest("section").scrollIntoView();
  document.getElementById("theme").before(jump);
}
document.getElementById("theme").onclick = () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
};
