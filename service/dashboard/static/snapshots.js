// The snapshots that the service keeps for a session.

import { download, read, request, sessionPath } from "./api.js";
import { attempt, confirmed, toast } from "./dialogs.js";
import { byId, element, syncChildren } from "./dom.js";
import { count, moment } from "./format.js";

const tagPath = (name, tag) => `${sessionPath(name)}/snapshots/${encodeURIComponent(tag)}`;

export const readSnapshots = async (name) =>
  (await read(`${sessionPath(name)}/snapshots`)).snapshots;

export async function keepSnapshot(name) {
  const tag = byId("tag").value.trim() || new Date().toISOString().replace(/\.\d+/, "");
  const old = (await readSnapshots(name)).find((kept) => kept.tag === tag);
  const loss = old && `The snapshot of step ${count(old.step)} under this tag will be lost.`;
  if (old && !(await confirmed(`Replace ${tag}?`, loss, "Replace"))) return;
  const { step } = await (await request("PUT", tagPath(name, tag))).json();
  byId("tag").value = "";
  toast(`Kept step ${count(step)} as ${tag}`);
}

async function rollBack(name, { tag, step }) {
  const consequence =
    `The model returns to step ${count(step)}, its history is erased and its clients' sockets close. ` +
    "The present model is kept as before-restore, in place of any snapshot with that tag.";
  if (!(await confirmed(`Roll ${name} back to ${tag}?`, consequence, "Roll back"))) return;
  await request("POST", `${tagPath(name, tag)}/restore`);
  toast(`Rolled back to step ${count(step)}`);
}

async function discard(name, { tag }) {
  if (!(await confirmed(`Delete the snapshot ${tag}?`, "This cannot be undone.", "Delete"))) return;
  await request("DELETE", tagPath(name, tag));
  toast(`Deleted the snapshot ${tag}`);
}

const save = (name, { tag }) => download(tagPath(name, tag), `${name}-${tag}.json`);

export function showSnapshots(name, snapshots, onChange) {
  const createRow = (index) => {
    const kept = snapshots[index];
    const button = (label, className, action) => {
      const onclick = attempt(() => action(name, kept).then(onChange));
      return element("button", { className, onclick, ariaLabel: `${label}: ${kept.tag}` }, label);
    };
    const facts = element("small", {}, `step ${count(kept.step)} · ${moment(kept.created_at)}`);
    return element(
      "li",
      { className: "row wrap" },
      element("span", { className: "grow" }, element("b", {}, kept.tag), facts),
      element(
        "span",
        { className: "row" },
        button("Roll back", "writes", rollBack),
        button("Download", "", save),
        button("Delete", "danger writes", discard),
      ),
    );
  };
  syncChildren(
    byId("snapshots"),
    snapshots.map((kept) => `${name} ${kept.tag} ${kept.created_at}`),
    createRow,
  );
  byId("no-snapshots").hidden = snapshots.length > 0;
}
