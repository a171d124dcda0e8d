// Warnings, progress, the confidence histogram and the tasks by label.

import { $, arrows, h, render } from "../dom.js";
import { watch } from "../gateway.js";
import { bar, blank, count, figure, percent, plural } from "../parts.js";
import { emit, on, state } from "../state.js";

const CLASSES_SHOWN = 5;
const IDLE = {
  skips: "skipped",
  banned_votes: "banned",
  superseded: "replaced",
  outside_classes: "outside the classes",
};
const short = new Intl.NumberFormat("en", { notation: "compact" });
let last = null;
let range = null;

watch(
  () => state.campaign && ["overview", {}],
  (overview) => {
    last = overview;
    state.summary = overview.summary;
    emit("summary", overview.summary);
    warn(overview.summary.warnings ?? []); // a summary from an older release has none
    tiles(overview);
    histogram(overview);
    classes(overview);
  },
);

function warn(warnings) {
  $("#warnings").hidden = !warnings.length;
  render(
    $("#warnings"),
    warnings.map(({ code, message }) => h("p", { key: code }, message)),
  );
}

function tiles({ summary: { counts, revision } }) {
  const parts = [
    ["done", "done"],
    ["needs_more", "need more"],
    ["escalate", "to escalate"],
  ];
  const share = counts.tasks ? counts.done / counts.tasks : 0;
  render(
    $("#progress"),
    figure("Tasks done", percent(share), `of ${count(counts.tasks)}`),
    h(
      "div.stack",
      parts.map(([tone]) => h("span", { "data-tone": tone, vars: { size: counts[tone] } })),
    ),
    h(
      "p.legend",
      parts.map(([tone, text]) =>
        h("span", { "data-tone": tone }, `${count(counts[tone])} ${text}`),
      ),
    ),
  );

  $("#begin-escalated").hidden = !counts.escalate;
  $("#begin-escalated").textContent = `Review ${count(counts.escalate)} escalated`;

  const idle = Object.entries(IDLE).filter(([field]) => counts[field]);
  render(
    $("#answers"),
    figure("Answers", count(counts.answers), `from ${plural(counts.workers, "worker")}`),
    h(
      "p.detail",
      [
        `${(counts.votes / (counts.tasks || 1)).toFixed(1)} votes per task`,
        ...idle.map(([field, text]) => `${count(counts[field])} ${text}`),
      ].join(" · "),
    ),
  );

  render(
    $("#revised"),
    figure("Revisions", count(counts.revisions)),
    h(
      "p.detail",
      revision
        ? `The last changed ${plural(revision.changed, "label")}`
        : "Online estimates so far",
    ),
  );
}

function histogram({ histogram: bins, summary }) {
  const most = Math.max(1, ...bins);
  const { target_precision, target_confidence } = summary.settings;
  const target = target_precision ? (summary.quality?.threshold ?? null) : target_confidence;
  const mark = `${target_precision ? "certified from" : "target"} ${percent(target)}`;
  const bars = bins.map((tasks, place) => {
    const [low, high] = [place / bins.length, (place + 1) / bins.length];
    const chosen = range?.low === low;
    const title = `${percent(low)} to ${percent(high)}: ${plural(tasks, "task")}`;
    const options = {
      title,
      "aria-label": title,
      "aria-pressed": chosen,
      "data-tone": target !== null && (low + high) / 2 >= target ? "done" : "needs_more",
      tabindex: chosen || (!range && high === 1) ? 0 : -1,
      vars: { share: tasks / most, least: tasks ? "2px" : "0px" },
      onclick: () => emit("range", chosen ? null : { low, high }),
    };
    return h("button", options, h("span", tasks > 0 && short.format(tasks)));
  });
  render(
    $("#histogram"),
    h("div.columns", bars, target !== null && h("span.target", { vars: { at: target } }, mark)),
    h(
      "div.axis",
      [0, 0.25, 0.5, 0.75, 1].map((at) => h("span", percent(at))),
    ),
  );
}

function classes({ labels, summary }) {
  const sorted = Object.entries(labels).sort(([a, m], [b, n]) => n - m || a.localeCompare(b));
  const rest = sorted.slice(CLASSES_SHOWN).reduce((sum, [, tasks]) => sum + tasks, 0);
  const all = summary.classes.length;
  const others = rest ? ` · ${plural(rest, "task")} in the others` : "";
  $("#class-count").textContent = `${count(all)} ${all === 1 ? "class" : "classes"}${others}`;
  render(
    $("#classes"),
    sorted
      .slice(0, CLASSES_SHOWN)
      .map(([text, tasks]) => bar(text, tasks / sorted[0][1], count(tasks))),
    !sorted.length && blank("No task has a label yet."),
  );
}

arrows($("#histogram"), "ArrowLeft", "ArrowRight");
on("range", (chosen) => {
  range = chosen;
  if (last) histogram(last);
});
on("campaign", () => {
  last = null;
  range = null;
  warn([]);
});
