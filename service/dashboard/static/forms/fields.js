// Fields that the forms for sessions and for sources share.

import { byId, setText } from "../lib/dom.js";
import { plural } from "../lib/numbers.js";

const COMMAS = "Put commas between the names. If this is one name, end it with a comma.";

export const isCount = (text) => /^\s*\d+\s*$/.test(text);

/** The items between commas, or undefined if there are none. */
export function listed(text) {
  const items = text.split(",").flatMap((item) => item.trim() || []);
  return items.length ? items : undefined;
}

/** A field for names tells how it reads them, and does not guess what a space means. */
export function takeNames(input) {
  const output = input.parentElement.querySelector("output");
  const review = (text) => {
    const names = isCount(text) ? undefined : listed(text);
    const quoted = names?.map((name) => `“${name}”`).join(", ");
    setText(output, names ? `${plural(names.length, "name")}: ${quoted}` : "");
    input.setCustomValidity(/^[^,]*$/.test(text) && /\S\s+\S/.test(text) ? COMMAS : "");
  };
  input.oninput = () => review(input.value);
  input.form.addEventListener("reset", () => review(""));
}

/** Put the fields for time, intervals and alarms in a form. Returns a reader of their config. */
export function addCommonFields(form) {
  form.querySelector(".common").replaceWith(byId("common-fields").content.cloneNode(true));
  const { every, coverage, alarm, baseline, sensitivity } = form.elements;
  const reveal = (kind) => {
    const show = (field, isShown) => (field.disabled = field.closest("label").hidden = !isShown);
    show(sensitivity, kind !== "off");
    show(baseline, kind === "departure");
  };
  alarm.onchange = () => reveal(alarm.value);
  form.addEventListener("reset", () => reveal("off"));
  reveal(alarm.value);

  const number = (field) => (field.value && !field.disabled ? field.valueAsNumber : undefined);
  const limits = () => ({ sensitivity: number(sensitivity), baseline: number(baseline) });
  return () => ({
    every: Number(every.value) || every.value.replaceAll(" ", "") || undefined,
    coverage: number(coverage) && Number(`${number(coverage)}e-2`), // 99.9 / 100 is not 0.999
    alarm: alarm.value === "off" ? undefined : limits(),
  });
}
