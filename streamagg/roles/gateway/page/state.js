// What the views share. They talk through these events, and never import each other.

export const state = { campaign: null, summary: null };

const bus = new EventTarget();

/** Events: campaign (another one), refresh, summary, locked, task, worker and range (chosen). */
export const on = (name, listen) => bus.addEventListener(name, (event) => listen(event.detail));
export const emit = (name, detail) => bus.dispatchEvent(new CustomEvent(name, { detail }));
