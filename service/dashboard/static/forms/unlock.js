// Asks for the service's key, and shows what it allows.

import { access, key, mayWrite } from "../lib/api.js";
import { byId, sleep } from "../lib/dom.js";
import { onSubmit } from "./dialog.js";

const RETRY_MS = 1000;

/** While `canWrite` is undefined, no change is offered and nothing is said of the key. */
function showAccess(canWrite) {
  document.body.classList.toggle("read-only", !canWrite);
  byId("read-only").hidden = canWrite !== false;
  byId("forget-key").hidden = false;
}

async function checkHeldKey(secret) {
  showAccess(undefined);
  while (secret === key.get()) {
    try {
      const canWrite = await mayWrite(secret);
      return secret === key.get() && showAccess(canWrite);
    } catch (error) {
      if (error.code === "unauthorized") return; // the dialog takes over
      await sleep(RETRY_MS);
    }
  }
}

/** Ask for the key whenever the service wants one. */
export function manageKey() {
  const dialog = byId("key-dialog");
  access.addEventListener("unauthorized", () => dialog.open || dialog.showModal());
  onSubmit(dialog, async (fields) => {
    const secret = fields.key.value.trim();
    showAccess(await mayWrite(secret));
    key.set(secret);
  });
  byId("forget-key").onclick = () => {
    key.forget();
    location.reload();
  };
  if (key.get()) checkHeldKey(key.get());
}
