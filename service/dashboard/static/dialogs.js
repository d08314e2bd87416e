// Questions to the user, and news of what came of an action.

import { byId } from "./dom.js";
import { sentence } from "./format.js";

let toastTimer;

export function toast(text, isProblem = false) {
  Object.assign(byId("toast"), { textContent: text, className: isProblem ? "problem" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), isProblem ? 9000 : 4000);
}

/** An event handler that runs `action` and tells the user if it fails. */
export const attempt = (action) => (event) => {
  event.preventDefault();
  action().catch((error) => toast(sentence(error.message), true));
};

export function confirmed(question, consequence, verb) {
  const dialog = byId("confirm-dialog");
  byId("question").textContent = question;
  byId("consequence").textContent = consequence;
  byId("confirm").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/** Run `action` on a dialog's fields. The dialog closes if that succeeds, or else says why not. */
export function onSubmit(dialog, action) {
  const form = dialog.querySelector("form");
  const problem = dialog.querySelector(".problem");
  form.onsubmit = async (event) => {
    event.preventDefault();
    problem.textContent = "";
    try {
      await action(form.elements);
      dialog.close();
    } catch (error) {
      problem.textContent =
        error.code === "unauthorized" ? "The key is wrong" : sentence(error.message);
      problem.scrollIntoView({ block: "center" });
    }
  };
  dialog.onclose = () => {
    form.reset();
    problem.textContent = "";
  };
}
