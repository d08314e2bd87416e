// The dialog for a new source.

import { checked, sourcePath } from "../lib/api.js";
import { byId } from "../lib/dom.js";
import { create, onSubmit } from "./dialog.js";
import { addCommonFields, listed, takeNames } from "./fields.js";

export function offerNewSources() {
  const dialog = byId("source-dialog");
  const form = dialog.querySelector("form");
  const commonConfig = addCommonFields(form);
  const { source, targets, inputs, time, topic } = form.elements;
  [targets, inputs].forEach(takeNames);
  byId("new-source").onclick = () => dialog.showModal();
  onSubmit(dialog, (_, signal) => {
    const name = source.value.trim();
    const body = JSON.stringify({
      targets: listed(targets.value),
      inputs: inputs.value.trim() === "others" ? "others" : listed(inputs.value),
      time: time.value.trim() || undefined,
      topic: topic.value.trim() || undefined,
      config: commonConfig(),
    });
    return create({ name, path: checked(sourcePath, name), body, use: "messages" }, signal);
  });
}
