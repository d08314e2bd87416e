// Questions to the user, and news of what came of an action.

import { access, key, mayWrite, request } from "./api.js";
import { byId, element } from "./dom.js";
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

/** Save a response as a file. A plain link could not carry the key. */
export async function download(path, fileName) {
  const href = URL.createObjectURL(await (await request("GET", path)).blob());
  element("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function showAccess(canWrite) {
  document.body.classList.toggle("read-only", !canWrite);
  byId("read-only").hidden = canWrite;
  byId("forget-key").hidden = false;
}

/** Ask for the key whenever the service wants one. */
export function manageKey(onUnlocked) {
  const dialog = byId("key-dialog");
  access.addEventListener("unauthorized", () => dialog.open || dialog.showModal());
  onSubmit(dialog, async (fields) => {
    const secret = fields.key.value.trim();
    showAccess(await mayWrite(secret));
    key.set(secret);
    await onUnlocked();
  });
  byId("forget-key").onclick = () => {
    key.forget();
    location.reload();
  };
  // If this fails, the list's next request reports why.
  if (key.get()) mayWrite(key.get()).then(showAccess, () => {});
}
