// Items' text reaches the page through textContent alone.
const KEYS = { pass: "p", fail: "f", first: "1", second: "2", tie: "t", skip: "s" };
const $ = (id) => document.getElementById(id);
const capital = (word) => word[0].toUpperCase() + word.slice(1);

let queue, marks;
let at = 0; // one past the last item is the closing screen
let busy = false;
let noteSaved = Promise.resolve();
const history = [];

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

async function call(method, path, body) {
  const gone = "`judgekit label` is no longer serving this page. Run it again to resume.";
  const response = await fetch(path, { method, body: JSON.stringify(body) }).catch(() => null);
  if (response?.ok) return response.json();
  throw new Error((await response?.json().catch(() => null))?.error ?? gone);
}

function complain(error) {
  $("problem").textContent = error.message;
  $("problem").hidden = false;
}

// A key pressed while the page is moving on would label an item that nobody has seen.
async function act(work) {
  if (busy) return;
  busy = true;
  $("problem").hidden = true;
  document.body.ariaBusy = "true";
  await noteSaved;
  await work().catch(complain);
  document.body.ariaBusy = "false";
  busy = false;
}

async function save(position, mark) {
  await call("PUT", `items/${position}`, mark).catch((error) => {
    throw new Error(`Not saved: ${error.message}`);
  });
  marks[position] = mark;
}

function nextOpen(after) {
  const later = marks.findIndex((mark, position) => position > after && !mark.choice);
  const any = later < 0 ? marks.findIndex((mark) => !mark.choice) : later;
  return any < 0 ? marks.length : any;
}

async function choose(choice) {
  if (at === marks.length) return;
  const before = marks[at].choice;
  await save(at, { choice, note: $("note").value.trim() });
  history.push([at, before]);
  $("saved").textContent = `Saved item ${at + 1}: ${choice}.`;
  await show(nextOpen(at));
}

async function undo() {
  if (!history.length) return;
  const [position, choice] = history.at(-1);
  await save(position, { ...marks[position], choice });
  history.pop();
  $("saved").textContent = `Took back item ${position + 1}.`;
  await show(position);
}

async function saveNote() {
  const note = $("note").value.trim();
  if (at < marks.length && note !== marks[at].note) await save(at, { ...marks[at], note });
}

async function go(position) {
  await saveNote(); // if that failed before, the note must not be left behind
  if (position >= 0 && position <= marks.length) await show(position);
}

async function finish() {
  await go(marks.length);
  await call("POST", "finish");
  document.body.classList.add("finished");
  document.removeEventListener("keydown", pressed);
  $("strip").onclick = null;
  $("end-text").textContent = `Your labels are in ${queue.file}. You can close this tab.`;
}

function section(className, [name, text]) {
  const value = Object.assign(element("div", "value", text), { dir: "auto" });
  return element("div", className, element("span", "label", name.replaceAll("_", " ")), value);
}

async function show(position) {
  const item = position < marks.length ? await call("GET", `items/${position}`) : null;
  const { choice, note } = marks[(at = position)] ?? { note: "" };
  $("item").hidden = !item;
  $("end").hidden = !!item;
  $("note").value = note;
  $("note").disabled = !item;
  for (const button of $("choices").children) {
    button.disabled = !item;
    button.ariaPressed = button.value === choice;
  }
  if (item) {
    $("place").textContent = `Item ${at + 1}`;
    $("id").textContent = item.id;
    Object.assign($("chosen"), { hidden: !choice, className: `chip ${choice}`, textContent: choice });
    $("fields").replaceChildren(...item.fields.map((field) => section("field", field)));
    $("outputs").replaceChildren(...item.outputs.map((output) => section("output", output)));
    $("item").scrollTop = 0;
    $("item").focus(); // so that space scrolls, and does not press the last button again
  }
  showProgress();
}

function showProgress() {
  const open = marks.filter((mark) => !mark.choice).length;
  const skipped = marks.filter((mark) => mark.choice === "skip").length;
  const count = `${marks.length - open - skipped} of ${marks.length} labelled`;
  $("count").textContent = skipped ? `${count}, ${skipped} skipped` : count;
  $("end-title").textContent = open ? `${open} to go` : "All done";
  $("end-text").textContent = "Everything is saved. Pick a square above to look at an item again, or press Finish.";
  marks.forEach((mark, position) => {
    $("strip").children[position].className = `${mark.choice ?? ""} ${position === at ? "here" : ""}`;
  });
  $("undo").disabled = !history.length;
  $("back").disabled = at === 0;
  $("forward").disabled = at === marks.length;
}

function pressed(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target === $("note")) {
    if (event.key === "Enter" || event.key === "Escape") $("item").focus();
    return;
  }
  const key = event.key.toLowerCase();
  const target =
    [...$("choices").children].find((button) => KEYS[button.value] === key) ??
    $({ u: "undo", n: "note", arrowleft: "back", arrowright: "forward" }[key]);
  if (!target) return;
  event.preventDefault();
  if (target === $("note")) target.focus();
  else if (!event.repeat || key.startsWith("arrow")) target.click(); // a held key labels one item
}

act(async () => {
  queue = await call("GET", "queue");
  marks = queue.marks;
  marks.forEach((mark, position) => mark.choice && history.push([position, null]));
  document.title = `${queue.criterion} · judgekit label`;
  for (const name of ["criterion", "rater"]) $(name).textContent = queue[name];
  // A file's lines are wrapped for an editor. Paragraphs, lists and indented lines keep their breaks.
  $("rubric").textContent = queue.rubric.replace(/(?<=^[^#|\n].*\S)\n(?=\p{L})/gmu, " ");
  for (const value of [...queue.choices, "skip"]) {
    const button = element("button", value, `${capital(value)} `, element("kbd", "", capital(KEYS[value])));
    $("choices").append(Object.assign(button, { value, onclick: () => act(() => choose(value)) }));
  }
  $("strip").append(...marks.map((_, n) => Object.assign(element("span", ""), { title: `Item ${n + 1}` })));
  $("strip").onclick = ({ target }) => act(() => go([...$("strip").children].indexOf(target)));
  $("note").maxLength = queue.longestNote;
  $("note").onchange = () => (noteSaved = saveNote().catch(complain));
  $("undo").onclick = () => act(undo);
  $("back").onclick = () => act(() => go(at - 1));
  $("forward").onclick = () => act(() => go(at + 1));
  $("finish").onclick = () => act(finish);
  document.addEventListener("keydown", pressed);
  await show(nextOpen(-1));
});
