// The most doubtful tasks, why one has its label, and gold.

import { content } from "../content.js";
import { $, h, offer, render, shorten } from "../dom.js";
import { send, watch } from "../gateway.js";
import { filter, list } from "../list.js";
import * as parts from "../parts.js";
import { emit, on, state } from "../state.js";

const { bar, blank, count, label, link, name, percent } = parts;
const LIKELIEST = 3;
const NO_WEIGHT = { banned: "banned", skip: "skipped", outside: "not a class" };
const signed = new Intl.NumberFormat("en", {
  signDisplay: "exceptZero",
  minimumFractionDigits: 1,
  maximumFractionDigits: 1,
});
const [form, choice, ungold] = [$("#gold"), $("#gold-label"), $("#ungold")];
let chosen = null;
let explained = null;
let shown = null; // the content that came last
let range = null;
let proposed = "";
let touched = false; // the user has begun to choose a gold label

const table = list($("#tasks"), {
  size: 10,
  ask: () => {
    const bounds = { min_confidence: range?.low, max_confidence: range?.high };
    return (
      state.campaign && ["labels", { sort: "confidence", ...bounds, ...filter($("#task-filter")) }]
    );
  },
  key: (task) => task.task,
  cells: (task) => [
    h("td", link(task.task)),
    h("td", label(task.label)),
    h(
      "td",
      h(
        "div.gauge",
        h("span.number", percent(task.confidence)),
        parts.meter(task.confidence, "var(--mark)"),
      ),
    ),
    h("td.number.minor", count(task.answers)),
    h("td", parts.status(task)),
  ],
  empty: "No task matches.",
  chosen: () => chosen,
  choose: (task) => emit("task", task.task),
  loaded: ([first]) => chosen === null && first && choose(first.task),
});

const load = watch(
  () => chosen !== null && !state.view && ["votes", { task: chosen }],
  explain,
  (error) => wait(parts.trouble(error)),
);

const loadContent = watch(
  () => chosen !== null && !state.view && ["content", { task: chosen }],
  (found) => {
    shown = found;
    redraw();
  },
);

function redraw() {
  if (explained?.task.task === chosen) explain(explained);
}

function choose(task) {
  if (task === chosen) return;
  [chosen, touched] = [task, false];
  // Until the new task is drawn, the form would act on another task than the one shown.
  form.inert = true;
  load();
  loadContent();
}

function wait(text) {
  explained = null;
  render($("#why"), chosen !== null && parts.heading("Task", name(chosen)), blank(text));
  offerGold(table.find(chosen)); // gold needs no history
}

function explain(explanation) {
  explained = explanation;
  const { task, votes, total, note } = explanation;
  const likeliest = Object.entries(task.probabilities).sort(([, p], [, q]) => q - p);
  const heaviest = Math.max(1, ...votes.map(({ weight }) => Math.abs(weight ?? 0)));
  const columns = [
    h("th", "Worker"),
    h("th", "Said"),
    h("th.number.minor", "Accuracy"),
    h("th.chart", "Weight"),
  ];
  render(
    $("#why"),
    parts.heading("Task", name(task.task), task.tie && h("span.tag", "Tie"), parts.status(task)),
    shown?.task === task.task && content(shown, shown.image_origins, redraw),
    h(
      "div.bars",
      { key: "bars" },
      likeliest.slice(0, LIKELIEST).map(([text, p]) => bar(text, p, percent(p))),
    ),
    parts.reading("Ambiguity", task.ambiguity, "0 is clear, and 1 is a guess."),
    votes.length
      ? h(
          "div.scroll",
          { key: `votes ${task.task}` },
          h(
            "table.plain",
            h("thead", h("tr", columns)),
            h(
              "tbody",
              votes.map((v) => vote(v, heaviest)),
            ),
          ),
        )
      : blank("Nobody has answered it."),
    h(
      "p.hint",
      note,
      total > votes.length && ` These are the ${count(votes.length)} heaviest of ${count(total)}.`,
    ),
  );
  offerGold(task);
}

function offerGold(task) {
  form.hidden = !task;
  form.inert = false;
  if (!task) return;
  offerClasses(!touched);
  proposed = task.label ?? "";
  if (!touched) choice.value = proposed;
  if (ungold === document.activeElement && task.source !== "gold") $("button", form).focus();
  ungold.hidden = task.source !== "gold";
}

function vote({ worker, label: said, accuracy, weight, effect }, heaviest) {
  const weighed = weight !== null && !NO_WEIGHT[effect];
  const sign = weight < 0 ? "against" : "for";
  const gauge =
    weighed &&
    h(
      "div.gauge",
      h("span.number", signed.format(weight)),
      h(`span.weight.${sign}`, { vars: { share: Math.abs(weight) / heaviest } }),
    );
  return h(
    "tr",
    { key: worker },
    h(
      "td",
      worker === null ? h("span.hint", "anonymous") : link(worker, () => emit("worker", worker)),
    ),
    h("td", label(said, "nothing")),
    h("td.number.minor", accuracy === null ? "–" : percent(accuracy)),
    h("td", gauge || h("span.hint", NO_WEIGHT[effect] ?? "–")),
  );
}

function offerClasses(force) {
  offer(choice, state.summary?.classes ?? [], force);
}

function setGold(text) {
  const said = text === null ? "Gold is removed from" : `${shorten(text)} is now gold for`;
  send({ type: "gold", task: chosen, label: text }, `${said} ${shorten(chosen)}.`);
}

function setRange(bounds) {
  range = bounds;
  $("#range").hidden = !range;
  if (range) $("#range").textContent = `${percent(range.low)} to ${percent(range.high)} ×`;
}

for (const event of ["pointerenter", "focusin", "change"]) {
  form.addEventListener(event, () => (touched = true));
}
form.addEventListener("submit", (event) => {
  event.preventDefault();
  setGold(choice.value);
});
ungold.addEventListener("click", () => setGold(null));
$("#range").addEventListener("click", () => {
  emit("range", null);
  $("#task-filter").focus();
});
on("summary", () => {
  offerClasses(false);
  if (!touched) choice.value = proposed; // its class may only now be known
});
on("range", (bounds) => {
  setRange(bounds);
  table.restart();
});
on("task", (task) => {
  choose(task);
  table.draw();
  parts.reveal($("#task"));
});
on("campaign", () => {
  chosen = null;
  shown = null;
  setRange(null);
  wait("Choose a task to see why it has its label.");
});
