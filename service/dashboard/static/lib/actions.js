// What buttons do: each runs once at a time, may ask first, and tells what came of it.

import { byId, element } from "./dom.js";
import { explain } from "./messages.js";

let toastTimer;

export function toast(text, isProblem = false) {
  Object.assign(byId("toast"), { textContent: text, className: isProblem ? "problem" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), isProblem ? 9000 : 4000);
}

/** Fires "change" after each action, so that what is in view can be read again. */
export const actions = new EventTarget();

// An action may be over before the second half of a double click, which then hits whatever is there.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button:not(.repeats), a")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

/** Run `action` unless the button is still busy. It is not disabled, which would drop the focus. */
export async function whileBusy(button, action, signal) {
  if (button.ariaBusy) return;
  const release = () => (button.ariaBusy = null);
  button.ariaBusy = "true";
  signal?.addEventListener("abort", release);
  try {
    await action();
  } finally {
    if (!signal?.aborted) release();
    actions.dispatchEvent(new Event("change"));
  }
}

/** A handler, for a button's click or a form's submission, that tells the user of any failure. */
export const attempt = (action) => (event) => {
  event.preventDefault();
  const button = event.submitter ?? event.currentTarget;
  whileBusy(button, action).catch((error) => toast(explain(error), true));
};

/** A button in a list, whose `subject` tells it from those of the other rows. */
export function rowButton(label, subject, className, action) {
  const ariaLabel = `${label}: ${subject}`;
  return element("button", { className, ariaLabel, onclick: attempt(action) }, label);
}

export function confirmed(question, consequence, verb) {
  const dialog = byId("confirm-dialog");
  byId("question").textContent = question;
  byId("consequence").textContent = consequence;
  byId("confirm").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
