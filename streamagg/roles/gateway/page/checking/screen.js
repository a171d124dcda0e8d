// The screen on which a person labels one task after another, by keyboard.

import { content, preload } from "../content.js";
import { $, h, render, toast } from "../dom.js";
import { watch } from "../gateway.js";
import { bar, blank, count, label, name, percent, plural, trouble } from "../parts.js";
import { emit, on, state } from "../state.js";
import { choices } from "./choices.js";
import { KINDS } from "./kinds.js";
import { Sitting } from "./sitting.js";

const LIKELIEST = 3;
const RELIST_MS = 3000; // a draw goes over every task, so not each refresh asks for one
const classes = choices((chosen) => ready() && step(() => sitting.answer(chosen)));
let sitting = null;
let origins = [];
let listedAt = -Infinity;
let problem = null;

/** An escalated task is listed without its content, and nobody should answer unseen. */
const ready = () => sitting?.current?.content !== undefined;

function fail(error) {
  problem = trouble(error);
  draw();
}

const loadQueue = watch(
  () => {
    const due = !sitting?.waiting.length || performance.now() > listedAt + RELIST_MS;
    return sitting && due && sitting.kind.ask(sitting.nextLimit());
  },
  ({ items, image_origins }) => {
    if (!sitting) return;
    listedAt = performance.now();
    origins = image_origins ?? origins;
    problem = null;
    sitting.take(items);
    moved();
  },
  fail,
);

const loadContent = watch(
  () => sitting?.current && !ready() && ["content", { task: sitting.current.task }],
  (found) => {
    if (found.task !== sitting?.current?.task) return;
    origins = found.image_origins;
    problem = null;
    sitting.current.content = found.content;
    draw();
  },
  fail,
);

function moved() {
  draw();
  loadContent();
  if (sitting.cutShort) loadQueue();
  if (sitting.waiting.length) preload(sitting.waiting[0], origins);
}

function step(take) {
  take();
  moved();
}

function written(writer) {
  if (writer === sitting) moved();
  else if (writer.failure) toast(writer.failure, true);
}

function task() {
  const { current, kind } = sitting;
  if (!current) {
    const finished = sitting.skipped.length ? "Only skipped tasks are left." : kind.finished;
    return blank(problem ?? (sitting.loaded && !sitting.cutShort ? finished : "Loading…"));
  }
  const likeliest = Object.entries(current.probabilities ?? {}).sort(([, p], [, q]) => q - p);
  const bare = "It has no content. Look it up by its id, or send a task event with its text or image.";
  return [
    h("h3", h("span.kind", "Task "), name(current.task)),
    ready() ? (content(current, origins, draw) ?? blank(bare)) : blank(problem ?? "Loading…"),
    likeliest.length > 0 && [
      h("p.hint", { key: "crowd" }, `The crowd, after ${plural(current.answers, "vote")}`),
      h(
        "div.bars",
        { key: "bars" },
        likeliest.slice(0, LIKELIEST).map(([text, p]) => bar(text, p, percent(p))),
      ),
    ],
  ];
}

function lastStep({ item, label: said }) {
  return [h("span", "Last:"), name(item.task), label(said ?? null, "skipped")];
}

function draw() {
  if (!sitting) return;
  const { kind, steps, skipped } = sitting;
  const answered = `${count(steps.length - skipped.length)} answered`;
  const left = state.summary && kind.left(state.summary);
  $("#checking-title").textContent = kind.title;
  $("#checking-about").textContent = kind.about;
  $("#checking-count").textContent = left ? `${answered} · ${left}` : answered;
  render($("#checked"), task());
  render($("#last"), steps.length > 0 && lastStep(steps.at(-1)));
  $("#choices").ariaDisabled = !ready();
  $("#skip").ariaDisabled = !sitting.current;
  $("#undo").ariaDisabled = !steps.length;
  $("#skipping").textContent = skipped.length ? kind.skipped(skipped.length) : kind.skipping;
  $("#revisit").hidden = !skipped.length;
  $("#unwritten").textContent = sitting.failure ?? "";
}

function begin() {
  sitting = state.view && state.campaign ? new Sitting(KINDS[state.view], state.campaign, written) : null;
  listedAt = -Infinity;
  problem = null;
  classes.reset();
  render($("#checked"));
  loadQueue();
  if (!sitting) return;
  if (state.summary) classes.offer(state.summary);
  draw();
  $("#checking").focus({ preventScroll: true });
}

const skip = () => sitting.current && step(() => sitting.skip());
const undo = () => step(() => sitting.undo());
const leave = () => emit("go", null);
const COMMANDS = { s: skip, u: undo, backspace: undo, "/": classes.find, escape: leave };

addEventListener(
  "keydown",
  (event) => {
    if (!sitting || !$("#checking").checkVisibility() || event.target.matches("input, select")) return;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    // A key that is held down would label tasks that nobody has seen.
    if (event.repeat && ["Enter", " "].includes(event.key) && event.target.matches("button")) {
      event.preventDefault();
    }
    const chosen = classes.ofKey(event.key);
    const command = COMMANDS[event.key.toLowerCase()];
    if (chosen === undefined && !command) return;
    event.preventDefault();
    if (event.repeat) return;
    if (command) command();
    else if (ready()) step(() => sitting.answer(chosen));
  },
  { capture: true }, // before the search field gives up the focus
);
addEventListener("beforeunload", (event) => {
  if (sitting?.unwritten) event.preventDefault();
});
$("#skip").addEventListener("click", skip);
$("#undo").addEventListener("click", undo);
$("#leave").addEventListener("click", leave);
$("#revisit").addEventListener("click", () => step(() => sitting.revisitSkipped()));
on("summary", (summary) => {
  if (sitting) classes.offer(summary);
  draw();
});
on("view", begin);
on("campaign", begin);
