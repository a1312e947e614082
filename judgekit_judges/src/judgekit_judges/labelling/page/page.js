// Draws the state of model.js, and turns keys and clicks into its actions. item.js draws the item.
import { choose, finish, go, isDirty, setTyping, start, state, stopTyping, tell, type, undo } from "./model.js";

const $ = (id) => document.getElementById(id);
const capital = (word) => word[0].toUpperCase() + word.slice(1);
const isEditor = (node) => node?.matches?.("#note, #editors textarea") ?? false;
const editors = () => [...$("editors").querySelectorAll("textarea")];
const TONES = { pass: "pass", accept: "pass", fail: "fail", reject: "fail", skip: "warn", tie: "plain" };
const toneOf = (choice) => (choice === null ? "" : Object.hasOwn(TONES, choice) ? TONES[choice] : "chosen");
const TYPING_MS = 500;
const drawn = {};
let lastEditor, typedAt = -Infinity;

// Calls `draw` when `value` has changed, so that scrolling and open folds survive other changes.
function whenChanged(name, value, draw) {
  if (value && drawn[name] !== (value = JSON.stringify(value))) draw();
  drawn[name] = value;
}

function drawAbout() {
  const { title, rater, guide, guideTitle, keys, maxNote } = state.about;
  document.title = `${title} · judgekit`;
  $("criterion").textContent = title;
  $("rater").textContent = rater;
  $("guide-title").textContent = guideTitle;
  $("guide").open = matchMedia("(min-width: 801px)").matches;
  // Only a long line that breaks in mid-sentence was wrapped by an editor. Other breaks are meant.
  $("rubric").replaceChildren(textView(guide.replace(/(?<=^.{70,}[^\s.:;|])\n(?=\p{Ll})/gmu, " ")));
  $("note").maxLength = maxNote;
  $("choices").replaceChildren(...keys.map(([value, key]) => Object.assign(
    element("button", toneOf(value), `${capital(value)} `, key && key !== value && element("kbd", "", key.toUpperCase())),
    // The second click of a double click is not a choice on the next item, however slow it is.
    { value, onclick: (event) => event.detail < 2 && choose(value) })));
  $("strip").replaceChildren(...state.progress.choices.map((_, n) =>
    Object.assign(element("span", ""), { title: `Item ${n + 1}`, onclick: () => go(n) })));
}

function drawItem() {
  const { view, texts } = state.item;
  const part = (tag, id, text) => Object.assign(element(tag, "", text), { id });
  const title = [part("h2", "place", `Item ${state.at + 1}`), part("span", "id", view.id), part("span", "chosen")];
  const isBeside = view.context && view.answers.length < 2 && matchMedia("(min-width: 801px)").matches;
  const node = itemView(view, title, Boolean(isBeside || !view.answers.length));
  node.classList.toggle("beside", Boolean(isBeside));
  $("item").replaceChildren(node);
  $("item").scrollTop = 0;
  const names = Object.keys(texts).filter((name) => name !== "note");
  whenChanged("editors", names, () => $("editors").replaceChildren(...names.map((name) =>
    element("label", "", label(name), Object.assign(element("textarea", ""), { name, rows: 4, dir: "auto" })))));
  $("edit").hidden = !names.length;
  // Space then scrolls the item, and does not press the last button again.
  if (!state.typing) $("item").focus();
}

function drawProgress() {
  const { choices } = state.progress, { done, file } = state.about;
  const count = (wanted) => choices.filter((choice) => choice === wanted).length;
  const [open, skipped] = [count(null), count("skip")];
  const total = `${choices.length - open - skipped} of ${choices.length} ${done}${skipped ? `, ${skipped} skipped` : ""}`;
  $("count").textContent = state.outage ? "" : total;
  $("end-title").textContent = open || skipped ? total : "All done";
  $("end-text").textContent = state.finished ? `Your work is in ${file}. You can close this tab.`
    : `Everything is saved. Pick a square above to go to ${skipped ? "a skipped (amber)" : "an"} item, or press Finish.`;
  choices.forEach((choice, n) => {
    $("strip").children[n].className = `${toneOf(choice)} ${n === state.at ? "here" : ""}`;
  });
}

function draw() {
  const { item, at, progress, drafts } = state;
  $("problem").textContent = state.error || state.outage;
  $("problem").hidden = !(state.outage || state.error);
  document.body.ariaBusy = String(Boolean(state.requests || (item && !state.seen)));
  document.body.className = state.finished ? "finished" : state.outage ? "offline" : "";
  if (!progress) return;
  $("item").hidden = !item;
  $("end").hidden = Boolean(item) || (state.requests > 0 && at < progress.choices.length && !state.finished);
  whenChanged("about", state.about, drawAbout);
  whenChanged("item", item && [at, item.view], drawItem);
  whenChanged("progress", [progress, at, state.outage, state.finished], drawProgress);

  const choice = progress.choices[at];
  if (item) Object.assign($("chosen"), { hidden: !choice, className: `chip ${toneOf(choice)}`, textContent: choice });
  for (const editor of [$("note"), ...editors()]) {
    const text = drafts[editor.name] ?? item?.texts[editor.name] ?? "";
    if (editor.value !== text) editor.value = text;
    editor.disabled = !item;
  }
  $("editors").hidden = !editors().some((editor) => editor === document.activeElement || editor.name in drafts);
  for (const button of $("choices").children) button.ariaPressed = String(button.value === choice);
  const usable = { undo: progress.undoable !== null, back: at > 0, forward: item, edit: item, finish: true };
  for (const button of document.querySelectorAll("header button, footer button")) {
    button.disabled = Boolean(state.outage) || !(button.id ? usable[button.id] : item);
  }
  $("saved").textContent = isDirty() ? "Not saved yet: Enter saves, Escape discards." : state.outage ? "" : state.message;
}

function edit() {
  $("editors").hidden = false;
  editors()[0]?.focus();
}

// On a layout without Latin letters or unshifted digits, a key stands for its position.
function keyOf({ key, code }) {
  const position = code.match(/^(?:Key|Digit)(.)$/)?.[1];
  return (/^[a-z\d]+$/i.test(key) || (/^[ -~]$/.test(key) && !code.startsWith("Digit")) ? key : position ?? key).toLowerCase();
}

function pressed(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !state.about) return;
  const endsTyping = event.key === "Escape" || (event.key === "Enter" && !event.shiftKey);
  if (endsTyping && (isEditor(event.target) || (isDirty() && event.target.tagName !== "BUTTON"))) {
    event.preventDefault();
    $("item").focus();
    return stopTyping(event.key === "Enter");
  }
  if (isEditor(event.target)) return;
  // The focus left an unsaved text, as after a stray tap. The letters still belong to that text.
  const isCharacter = event.key.length === 1;
  const pressesButton = event.key === " " && event.target.tagName === "BUTTON";
  if (isCharacter && isDirty() && !pressesButton) return lastEditor.focus();
  const key = keyOf(event), [choice] = state.about.keys.find(([, own]) => own === key) ?? [];
  const action = choice ? () => choose(choice) : {
    u: undo, e: edit, n: () => $("note").focus(), arrowleft: () => go(state.at - 1), arrowright: () => go(state.at + 1),
  }[key];
  // A letter that is no shortcut shows that the person is typing words, so the rest are not choices.
  if (isCharacter && (event.timeStamp - typedAt < TYPING_MS || (!action && /\p{L}/u.test(event.key)))) {
    typedAt = event.timeStamp;
    event.preventDefault();
    return tell("Those keys were ignored. Press N to write a note.");
  }
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("arrow")) action(); // a key that is held down acts once
}

document.addEventListener("keydown", pressed);
document.addEventListener("input", ({ target }) => {
  lastEditor = target;
  type(target.name, target.value);
});
document.addEventListener("focusin", ({ target }) => setTyping(isEditor(target)));
// Switching to another window takes the focus too, but typing resumes on return.
document.addEventListener("focusout", ({ relatedTarget }) => {
  if (!isEditor(relatedTarget) && document.hasFocus()) setTyping(false);
});
addEventListener("beforeunload", (event) => isDirty() && event.preventDefault());
$("undo").onclick = (event) => event.detail < 2 && undo();
$("edit").onclick = edit;
$("back").onclick = () => go(state.at - 1);
$("forward").onclick = () => go(state.at + 1);
$("finish").onclick = finish;
start(draw);
