// Chooses the screen and the campaign, and keeps the connection.

import { $, offer, shorten } from "./dom.js";
import { download, follow, setToken, token, watch } from "./gateway.js";
import { emit, on, state } from "./state.js";
import "./overview.js";
import "./tasks.js";
import "./workers.js";
import "./revisions.js";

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

const named = () => new URLSearchParams(location.hash.slice(1)).get("campaign");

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
  location.hash = new URLSearchParams({ campaign: picker.value });
  open(picker.value);
});
// The stream tells of this campaign alone, so new ones are looked for when the user comes near.
picker.addEventListener("pointerenter", loadCampaigns);
picker.addEventListener("blur", loadCampaigns);
addEventListener("hashchange", loadCampaigns);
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

connect();
