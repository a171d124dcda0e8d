// Chooses the screen and the campaign, and keeps the connection.

import { KINDS } from "./checking/kinds.js";
import { $, offer, shorten } from "./dom.js";
import { download, follow, setToken, token, watch } from "./gateway.js";
import { emit, on, state } from "./state.js";
import "./views/overview.js";
import "./views/quality.js";
import "./views/spending.js";
import "./views/tasks.js";
import "./views/workers.js";
import "./views/answers.js";
import "./views/revisions.js";
import "./checking/screen.js";

const LINKS = { live: "Live", lost: "Connection lost", starting: "Catching up", locked: "Locked" };
const RELIST_MS = 10000; // the list of campaigns can be large, and seldom changes
const picker = $("#campaign");
let stream = null;
let locked = false;
let listedAt = -Infinity;

function show(screen) {
  for (const part of document.querySelectorAll("[data-screen]")) {
    part.hidden = part.dataset.screen !== screen;
  }
}

function report(link) {
  if ($("#connection").dataset.link === link) return;
  listedAt = -Infinity;
  $("#connection").dataset.link = link;
  $("#connection").textContent = LINKS[link];
  $("#lost").hidden = link !== "lost";
}

function connect() {
  stream?.abort();
  // A browser has six connections to a host, which background tabs must not use up.
  if (document.hidden || locked) return;
  stream = new AbortController();
  follow(stream.signal, report);
}

function open(campaign) {
  if (campaign === state.campaign) return;
  Object.assign(state, { campaign, summary: null });
  picker.value = campaign;
  document.title = campaign === null ? "streamagg" : `${shorten(campaign)} · streamagg`;
  emit("campaign");
  connect();
}

const inAddress = (name) => new URLSearchParams(location.hash.slice(1)).get(name);
const named = () => inAddress("campaign");

/** The view is in the address, so that an auditor can be sent a link that shows no label. */
function followView() {
  const view = Object.hasOwn(KINDS, inAddress("view")) ? inAddress("view") : null;
  if (view === state.view) return;
  state.view = view;
  if (view) $(".board").dataset.view = view;
  else delete $(".board").dataset.view;
  scrollTo(0, 0);
  emit("view");
  emit("refresh");
}

function go(view) {
  location.hash = new URLSearchParams({ campaign: state.campaign, ...(view && { view }) });
  followView();
}

const due = () => !state.campaign || performance.now() > listedAt + RELIST_MS;

const loadIfDue = watch(
  () => !locked && due() && ["campaigns", { campaign: null, limit: 1000 }],
  ({ items, total }) => {
    listedAt = performance.now();
    const names = items.map(({ campaign }) => campaign);
    if (named() && total > names.length && !names.includes(named())) names.push(named());
    const campaign = [named(), state.campaign, names[0]].find((name) => names.includes(name));
    offer(picker, names);
    open(campaign ?? null);
    show(campaign ? "campaign" : "empty");
    const authorization = token ? '  -H "Authorization: Bearer $STREAMAGG_TOKEN" \\\n' : "";
    $("#example").textContent ||=
      `curl ${new URL("v1/events", location.href)} \\\n${authorization}` +
      "  -H 'Content-Type: application/json' \\\n" +
      `  -d '{"campaign":"birds","task":"t1","worker":"ann","label":"wren"}'`;
  },
);

function loadCampaigns() {
  listedAt = -Infinity;
  loadIfDue();
}

picker.addEventListener("change", () => {
  open(picker.value);
  go(null);
});
// The stream tells of this campaign alone, so new ones are looked for when the user comes near.
picker.addEventListener("pointerenter", loadCampaigns);
picker.addEventListener("blur", loadCampaigns);
addEventListener("hashchange", () => {
  followView();
  loadCampaigns();
});
$("#begin-audit").addEventListener("click", () => go("audit"));
$("#begin-escalated").addEventListener("click", () => go("escalated"));
on("go", go);
document.addEventListener("visibilitychange", connect);
$("#download-labels").addEventListener("click", () => download("labels"));
$("#download-workers").addEventListener("click", () => download("workers"));

on("locked", () => {
  locked = true;
  connect();
  report("locked");
  show("gate");
  $("#refused").hidden = !token;
  $("#token").select();
});
$("#gate").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken($("#token").value.trim());
  locked = false;
  connect();
});

followView();
connect();
