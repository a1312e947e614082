// The page's state, and every way in which it changes. It knows nothing of the DOM.
//
// - The server's file holds every choice. `progress` and `item` are copies of its last reply.
// - Requests go one at a time, in order, and send only what the person changed.
// - A choice is taken only for an item that has been on screen, with no request under way.
// - The page never leaves an item while the person types. Their `drafts` stay until saved or discarded.

const SEEN_MS = 300; // longer than a double click or a bouncing key, and shorter than reading
const POLL_MS = 2000;
const GONE = "judgekit is no longer serving this page. Run the command again to resume.";

export const state = {
  about: null,
  progress: null,
  at: 0, // one past the last item is the closing screen
  item: null,
  next: null, // where to go once the person stops typing
  drafts: {},
  typing: false,
  requests: 0,
  seen: false,
  outage: "", // why the server cannot be used
  error: "", // why the last request failed
  message: "",
  finished: false,
};

let draw, queue = Promise.resolve(), seenTimer;

const isIdle = () => state.progress && !state.requests && !state.outage && !state.finished;
export const isDirty = () => Object.keys(state.drafts).length > 0;

function update(changes) {
  Object.assign(state, changes);
  draw();
}

async function call(method, path, body) {
  const signal = AbortSignal.timeout(method === "GET" ? 15_000 : 90_000);
  const response = await fetch(path, { method, signal, body: JSON.stringify(body) }).catch(() => null);
  const reply = await response?.json().catch(() => null);
  if (response?.ok && reply) return reply;
  throw Object.assign(new Error(reply?.error ?? GONE), { refused: response?.status === 400 });
}

function request(work, failure = "") {
  update({ requests: state.requests + 1, error: "" });
  queue = queue.then(work)
    .catch((error) => update({ error: failure + error.message, outage: error.refused ? "" : error.message, message: "" }))
    .then(() => update({ requests: state.requests - 1 }));
}

function poll() {
  queue = queue.then(async () => {
    if (state.finished) return;
    await call("GET", "state").then(
      (progress) => update({ progress, outage: "" }),
      (error) => update({ outage: state.outage || error.message }));
    setTimeout(poll, POLL_MS);
  });
}

async function show(position) {
  const reply = position < state.progress.choices.length ? await call("GET", `items/${position}`) : { item: null };
  if (state.typing || isDirty()) return update({ next: position });
  clearTimeout(seenTimer);
  seenTimer = setTimeout(() => update({ seen: true }), SEEN_MS);
  update({ ...reply, at: position, next: null, seen: false });
}

// Saves the drafts, and the choice if there is one. What is typed meanwhile stays a draft.
async function save(choice) {
  const sent = state.drafts, { note, ...edits } = sent;
  if (!choice && !isDirty()) return;
  const reply = await call("PUT", `items/${state.at}`, { choice, note, edits });
  const drafts = Object.fromEntries(Object.entries(state.drafts).filter(([name, text]) => text !== sent[name]));
  const what = choice ?? Object.keys(sent).join(", ");
  update({ ...reply, drafts, message: `Saved item ${state.at + 1}: ${what}.` });
}

function nextOpen(after) {
  const { choices } = state.progress;
  const later = choices.indexOf(null, after + 1), any = later < 0 ? choices.indexOf(null) : later;
  return any < 0 ? choices.length : any;
}

export function choose(choice) {
  if (!isIdle() || !state.item || !state.seen) return;
  request(async () => {
    await save(choice);
    await show(nextOpen(state.at));
  }, "Not saved: ");
}

export function go(position) {
  if (!isIdle() || position < 0 || position > state.progress.choices.length) return;
  request(() => save().then(() => show(position)));
}

export function undo() {
  const position = state.progress?.undoable;
  if (!isIdle() || position === null) return;
  request(async () => {
    await save();
    const { progress } = await call("DELETE", `items/${position}`);
    update({ progress, message: `Undid the last choice, on item ${position + 1}.` });
    await show(position);
  }, "Not undone: ");
}

export function finish() {
  if (!isIdle()) return;
  request(async () => {
    await save();
    await call("POST", "finish");
    update({ finished: true, item: null });
  });
}

export const tell = (message) => update({ message });
export const setTyping = (typing) => update({ typing });

export function type(name, text) {
  const drafts = { ...state.drafts, [name]: text };
  if (text === state.item.texts[name]) delete drafts[name];
  update({ drafts });
}

// Ends typing: saves the drafts or discards them, and makes the move that was held back.
export function stopTyping(keep) {
  if (!keep) update({ drafts: {}, message: isDirty() ? "Discarded what you typed." : state.message });
  request(async () => {
    await save();
    if (state.next !== null) await show(state.next);
  }, "Not saved: ");
}

export function start(onChange) {
  draw = onChange;
  request(async () => {
    update({ about: await call("GET", "queue"), progress: await call("GET", "state") });
    await show(nextOpen(-1));
    setTimeout(poll, POLL_MS);
  });
}
