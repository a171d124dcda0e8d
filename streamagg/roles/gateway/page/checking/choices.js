// The classes to choose from, by a key, a click or their name.

import { $, h, render } from "../dom.js";
import { count, label } from "../parts.js";

const KEYS = [..."1234567890"];
const MATCHES_SHOWN = 10;
const byName = new Intl.Collator("en", { numeric: true }).compare;
const fold = (text) => text.normalize("NFC").trim().toLowerCase();

/** `choose` takes a class's name. */
export function choices(choose) {
  const search = $("#class-search");
  let classes = [];
  let keys = new Map(); // class -> key
  let open = true; // a label that the crowd never gave can be a class

  /** A class keeps its key for the whole sitting, whatever classes come later. */
  function offer(summary) {
    open = !summary.settings.classes;
    const named = open ? summary.classes.toSorted(byName) : summary.classes;
    classes = [...new Set([...classes, ...named])].filter((name) => named.includes(name));
    const used = new Set(keys.values());
    const unkeyed = classes.filter((name) => !keys.has(name));
    // Pressing 1 for the class "0" would be asking for slips.
    for (const name of unkeyed.filter((name) => KEYS.includes(name) && !used.has(name))) {
      keys.set(name, name);
      used.add(name);
    }
    const free = KEYS.filter((key) => !used.has(key));
    for (const name of unkeyed) {
      if (!keys.has(name) && free.length) keys.set(name, free.shift());
    }
    draw();
  }

  function matches() {
    const typed = fold(search.value);
    if (!typed) return classes.filter((name) => keys.has(name));
    const rank = (name) => [fold(name) === typed, fold(name).startsWith(typed), true].indexOf(true);
    const found = classes.filter((name) => fold(name).includes(typed));
    return found.sort((one, other) => rank(one) - rank(other)).slice(0, MATCHES_SHOWN);
  }

  function pick(name) {
    search.value = "";
    // With many classes, the next answer is likely to be typed too.
    if (classes.length <= KEYS.length) $("#checking").focus({ preventScroll: true });
    draw();
    choose(name);
  }

  function draw() {
    const typed = search.value.trim();
    const found = matches();
    const button = (name, key, ...text) =>
      h("button", { key: name, type: "button", onclick: () => pick(name) }, key && h("kbd", key), text);
    const isNew = open && typed && !classes.some((name) => fold(name) === fold(typed));
    const others = classes.length - found.length;
    render(
      $("#choices"),
      found.map((name, place) => {
        const key = typed ? place === 0 && "Enter" : keys.get(name);
        return button(name, key, label(name));
      }),
      // Never by Enter alone, or a typing slip would add a class to the campaign.
      isNew && button(typed, null, h("span.hint", "New class"), label(typed)),
      typed && !found.length && !isNew && h("p.hint", "No class matches."),
    );
    search.placeholder = !typed && others ? `${count(others)} more classes` : "Another class";
  }

  search.addEventListener("input", draw);
  search.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    const [first] = search.value.trim() ? matches() : [];
    if (event.key === "Enter" && first !== undefined) pick(first);
    if (event.key !== "Escape") return;
    search.value = "";
    draw();
    $("#checking").focus({ preventScroll: true });
  });

  function reset() {
    classes = [];
    keys = new Map();
    search.value = "";
    draw();
  }

  const ofKey = (key) => classes.find((name) => keys.get(name) === key);
  return { offer, reset, ofKey, find: () => search.focus() };
}
