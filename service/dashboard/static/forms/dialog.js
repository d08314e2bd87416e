// Dialogs with a form, and creating things from them.

import { read, request } from "../lib/api.js";
import { toast, whileBusy } from "../lib/actions.js";
import { explain } from "../lib/messages.js";

/**
 * Run `action(fields, signal)` on submission. The dialog closes if that succeeds, or else says why
 * not. The signal aborts if the user closes the dialog first.
 */
export function onSubmit(dialog, action) {
  const form = dialog.querySelector("form");
  const problem = dialog.querySelector(".problem");
  let visit = new AbortController();
  form.onsubmit = (event) => {
    event.preventDefault();
    const { signal } = visit;
    const submit = async () => {
      problem.textContent = "";
      await action(form.elements, signal);
      if (!signal.aborted) dialog.close();
    };
    whileBusy(event.submitter, submit, signal).catch((error) => {
      if (!signal.aborted) problem.textContent = explain(error);
    });
  };
  // The browser cannot point at a field that is folded away.
  const unfold = ({ target }) => target.closest("details")?.setAttribute("open", "");
  form.addEventListener("invalid", unfold, { capture: true });
  dialog.querySelector(".closes")?.addEventListener("click", () => dialog.close());
  dialog.onclose = () => {
    visit.abort();
    visit = new AbortController();
    form.reset();
    problem.textContent = "";
  };
}

let lastCreation = Promise.resolve();

/**
 * PUT `body` at `path`, or at `path + route`, and resolve to whether the user still wants it.
 * A request cannot be called back, so after a cancellation what it made is deleted, if the counter
 * `use` shows that nobody has used it yet.
 */
export function create({ name, path, route = "", body, use }, signal) {
  async function run() {
    if (signal.aborted) return false;
    const response = await request("PUT", path + route, { body });
    const [made, isNew] = [await response.json(), response.status === 201];
    if (!signal.aborted) toast(isNew ? `Created ${name}` : `${name} is already set up this way`);
    else if (isNew && (await read(path))[use] === made[use]) await request("DELETE", path);
    return !signal.aborted;
  }
  // In turn, or an earlier cancellation could delete what this one asks for.
  return (lastCreation = lastCreation.then(run, run));
}
