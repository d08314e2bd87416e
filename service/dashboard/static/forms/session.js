// The dialog for a new session. Its parameter fields come from the filters' own schemas.

import { attempt } from "../lib/actions.js";
import { linkTo } from "../lib/address.js";
import { checked, read, sessionPath } from "../lib/api.js";
import { byId, element } from "../lib/dom.js";
import { create, onSubmit } from "./dialog.js";
import { addCommonFields, isCount, listed, takeNames } from "./fields.js";

const dialog = byId("create-dialog");
const form = dialog.querySelector("form");
const fields = form.elements;
const commonConfig = addCommonFields(form);
let algorithms = [];

const unmarked = (text = "") => text.replaceAll("`", "");

function parameterField([name, schema]) {
  const { type, enum: choices = type === "boolean" ? [true, false] : null } =
    schema.anyOf?.[0] ?? schema;
  const usual = String(schema.default ?? "default");
  const options = choices?.map((choice) => new Option(choice, JSON.stringify(choice)));
  const unset = new Option(schema.default == null ? usual : `default (${usual})`, "");
  const control = options
    ? element("select", {}, unset, ...options)
    : element("input", {
        type: "number",
        step: type === "integer" ? 1 : "any",
        placeholder: usual,
      });
  control.dataset.parameter = name;
  return element("label", {}, name, control, element("small", {}, unmarked(schema.description)));
}

function showAlgorithm() {
  const { description, params } = algorithms.find(({ name }) => name === fields.algorithm.value);
  byId("algorithm-description").textContent = unmarked(description);
  byId("parameters").replaceChildren(...Object.entries(params.properties).map(parameterField));
}

const countOrList = (text, parse) => (isCount(text) ? Number(text) : listed(text)?.map(parse));

function config() {
  const params = {};
  for (const control of byId("parameters").querySelectorAll("[data-parameter]")) {
    const { type, value, valueAsNumber, dataset } = control;
    if (value) params[dataset.parameter] = type === "number" ? valueAsNumber : JSON.parse(value);
  }
  return {
    algorithm: fields.algorithm.value,
    params,
    inputs: countOrList(fields.inputs.value, String),
    lags: countOrList(fields.lags.value, Number),
    ...commonConfig(),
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

export function offerNewSessions() {
  for (const button of document.querySelectorAll(".opens-create")) button.onclick = attempt(open);
  takeNames(fields.inputs);
  fields.algorithm.onchange = showAlgorithm;
  fields.snapshot.onchange = () => (byId("settings").disabled = fields.snapshot.files.length > 0);
  onSubmit(dialog, async (_, signal) => {
    const name = fields.session.value.trim();
    const [file] = fields.snapshot.files;
    const what = file ? { route: "/snapshot", body: file } : { body: JSON.stringify(config()) };
    if (await create({ name, path: checked(sessionPath, name), use: "step", ...what }, signal))
      location.hash = linkTo(name);
  });
}
