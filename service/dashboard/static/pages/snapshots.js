// The snapshots that the service keeps for a session.

import { confirmed, rowButton, toast } from "../lib/actions.js";
import { checked, download, read, request, sessionPath } from "../lib/api.js";
import { byId, element, syncChildren } from "../lib/dom.js";
import { count } from "../lib/numbers.js";
import { moment } from "../lib/times.js";

const tagPath = (name, tag) => checked(() => `${sessionPath(name)}/snapshots/${tag}`, tag);

export const readSnapshots = async (name) =>
  (await read(`${sessionPath(name)}/snapshots`)).snapshots;

/** Read afresh, as the list on the page may be behind. */
const find = async (name, tag) => (await readSnapshots(name)).find((kept) => kept.tag === tag);

export async function keepSnapshot(name, isDemo) {
  const tag = byId("tag").value.trim() || new Date().toISOString().replace(/\.\d+/, "");
  const old = await find(name, tag);
  const loss = old && `The snapshot of step ${count(old.step)} under this tag will be lost.`;
  if (old && !(await confirmed(`Replace ${tag}?`, loss, "Replace"))) return;
  const { step } = await (await request("PUT", tagPath(name, tag))).json();
  byId("tag").value = "";
  toast(`Kept step ${count(step)} as ${tag}${isDemo ? ", but only until the demo stops" : ""}`);
}

async function rollBack(name, tag) {
  const kept = await find(name, tag);
  if (!kept) throw new Error(`The snapshot ${tag} is gone`);
  const consequence =
    `The model returns to step ${count(kept.step)}, its history is erased and its clients' ` +
    "sockets close. The present model is kept as before-restore.";
  if (!(await confirmed(`Roll ${name} back to ${tag}?`, consequence, "Roll back"))) return;
  const { step } = await (await request("POST", `${tagPath(name, tag)}/restore`)).json();
  toast(`Rolled back to step ${count(step)}`);
}

async function discard(name, tag) {
  if (!(await confirmed(`Delete the snapshot ${tag}?`, "This cannot be undone.", "Delete"))) return;
  await request("DELETE", tagPath(name, tag));
  toast(`Deleted the snapshot ${tag}`);
}

const save = (name, tag) => download(tagPath(name, tag), `${name}-${tag}.json`);

export function showSnapshots(name, snapshots) {
  const createRow = ({ tag, step, created_at: createdAt }) => {
    const button = (label, look, action) => rowButton(label, tag, look, () => action(name, tag));
    const facts = element("small", {}, `step ${count(step)} · ${moment(createdAt)}`);
    return element(
      "li",
      { className: "row wrap" },
      element("span", { className: "grow" }, element("b", {}, tag), facts),
      element(
        "span",
        { className: "row" },
        button("Roll back", "writes", rollBack),
        button("Download", "", save),
        button("Delete", "danger writes", discard),
      ),
    );
  };
  const keyOf = (kept) => `${name} ${kept.tag} ${kept.created_at}`;
  syncChildren(byId("snapshots"), snapshots, keyOf, createRow);
  byId("no-snapshots").hidden = snapshots.length > 0;
}
