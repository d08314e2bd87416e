// The dialog for a new session. Its parameter fields come from the filters' own schemas.

import { read, request, sessionPath } from "./api.js";
import { attempt, onSubmit, toast } from "./dialogs.js";
import { byId, element } from "./dom.js";

const dialog = byId("create-dialog");
const fields = dialog.querySelector("form").elements;
let algorithms = [];

function parameterField([name, schema]) {
  const { type, enum: choices = type === "boolean" ? [true, false] : null } =
    schema.anyOf?.[0] ?? schema;
  const usual = String(schema.default ?? "default");
  const options = choices?.map((choice) => new Option(choice, JSON.stringify(choice)));
  const control = options
    ? element(
        "select",
        {},
        new Option(schema.default == null ? usual : `default (${usual})`, ""),
        ...options,
      )
    : element("input", { type: "number", step: "any", placeholder: usual });
  control.dataset.parameter = name;
  return element(
    "label",
    {},
    name,
    control,
    element("small", {}, schema.description?.replaceAll("`", "") ?? ""),
  );
}

function showAlgorithm() {
  const { description, params } = algorithms.find(({ name }) => name === fields.algorithm.value);
  byId("algorithm-description").textContent = description.replaceAll("`", "");
  byId("parameters").replaceChildren(...Object.entries(params.properties).map(parameterField));
}

/** "8" is a count; anything else is a list. */
function countOrList(text, parseItem) {
  const items = text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);
  if (!items.length) return undefined;
  return /^\s*\d+\s*$/.test(text) ? Number(text) : items.map(parseItem);
}

function config() {
  const given = [...byId("parameters").querySelectorAll("[data-parameter]")].filter(
    ({ value }) => value,
  );
  const parse = (control) =>
    control.type === "number" ? control.valueAsNumber : JSON.parse(control.value);
  return {
    algorithm: fields.algorithm.value,
    params: Object.fromEntries(given.map((control) => [control.dataset.parameter, parse(control)])),
    inputs: countOrList(fields.inputs.value, String),
    lags: countOrList(fields.lags.value, Number),
    coverage: fields.coverage.value ? fields.coverage.valueAsNumber : undefined,
  };
}

async function open() {
  ({ algorithms } = await read("v1/algorithms"));
  const option = ({ name }) => new Option(name, name, name === "auto", name === "auto");
  fields.algorithm.replaceChildren(...algorithms.map(option));
  showAlgorithm();
  byId("settings").disabled = false;
  dialog.showModal();
}

export function offerCreation(onCreated) {
  for (const button of document.querySelectorAll(".opens-create")) button.onclick = attempt(open);
  dialog.querySelector(".closes").onclick = () => dialog.close();
  fields.algorithm.onchange = showAlgorithm;
  fields.snapshot.onchange = () => (byId("settings").disabled = fields.snapshot.files.length > 0);
  onSubmit(dialog, async () => {
    const name = fields.session.value;
    const [file] = fields.snapshot.files;
    const path = sessionPath(name) + (file ? "/snapshot" : "");
    const { status } = await request("PUT", path, { body: file ?? JSON.stringify(config()) });
    toast(status === 201 ? `Created ${name}` : `${name} already exists with this config`);
    onCreated(name);
  });
}
