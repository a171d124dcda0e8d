// The chosen worker's answers.

import { $, h } from "../dom.js";
import { list } from "../list.js";
import { label, link, status } from "../parts.js";
import { emit, on } from "../state.js";

let worker = null;

const table = list($("#worker-answers"), {
  size: 5,
  ask: () => worker !== null && ["answers", { worker }],
  key: (answer) => answer.task.task,
  cells: ({ task, label: said, agrees }) => [
    h("td", link(task.task)),
    h(agrees === false ? "td.differs" : "td", label(said, "skipped")),
    h("td", label(task.label)),
    h("td.minor", status(task)),
  ],
  empty: "They have no answers.",
  choose: (answer) => emit("task", answer.task.task),
});

on("worker shown", (name) => {
  worker = name;
  $("#worker-answers").hidden = name === null;
  table.clear();
  table.restart();
});
