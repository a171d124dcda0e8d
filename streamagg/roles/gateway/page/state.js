// What the views share. They talk through these events, and never import each other.

/** `view` is the kind of checking on the screen, or null for the overview. */
export const state = { campaign: null, summary: null, view: null };

const bus = new EventTarget();

/**
 * Events: campaign and view (another one), go (to a view), refresh, summary, locked, task, worker
 * and range (chosen), and "worker shown".
 */
export const on = (name, listen) => bus.addEventListener(name, (event) => listen(event.detail));
export const emit = (name, detail) => bus.dispatchEvent(new CustomEvent(name, { detail }));
