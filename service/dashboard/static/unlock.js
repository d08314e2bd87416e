// Asks for the service's key, and shows what it allows.

import { access, key, mayWrite } from "./api.js";
import { onSubmit } from "./dialogs.js";
import { byId } from "./dom.js";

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
