// Numbers, times and commands as people read them.

import { key, serviceTime, sessionPath } from "./api.js";

const NOTHING = "–";
const formatter = (options) => {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? NOTHING : format(value));
};

export const count = formatter({ maximumFractionDigits: 0 });
export const compact = formatter({ notation: "compact", maximumFractionDigits: 1 });
export const percent = formatter({
  style: "percent",
  maximumFractionDigits: 0,
  signDisplay: "negative",
});
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** A message with a capital, unless it starts with a field's name. */
export const sentence = (text) => text.replace(/^[a-z](?=[a-z]+ )/, (first) => first.toUpperCase());

/** A formatter for values in any units. */
function significant(digits) {
  const plain = formatter({
    maximumSignificantDigits: digits,
    maximumFractionDigits: 0,
    roundingPriority: "morePrecision",
  });
  const scientific = formatter({ maximumSignificantDigits: digits, notation: "scientific" });
  return (value) =>
    (value && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e10) ? scientific : plain)(value);
}

export const quantity = significant(4);
export const tick = significant(12);

export const secondsSince = (time) => Math.max(0, serviceTime() - time);

export function age(time) {
  const seconds = secondsSince(time);
  if (seconds < 3) return "now";
  const units = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
    [1, "s"],
  ];
  const [length, unit] = units.find(([length]) => seconds >= length);
  return `${Math.floor(seconds / length)} ${unit} ago`;
}

export function moment(time) {
  const date = new Date(time * 1000);
  return date.toDateString() === new Date().toDateString()
    ? date.toLocaleTimeString()
    : date.toLocaleString();
}

/** A command to paste into a shell. It names the key's variable, never the key. */
export function curl(name, route, body, options = "") {
  const quoted = `'${JSON.stringify(body).replaceAll("'", "'\\''")}'`;
  const header = key.get() ? '-H "Authorization: Bearer $KAFSERVE_API_KEY" ' : "";
  return `curl ${options}${header}${new URL(sessionPath(name) + route, document.baseURI)} -d ${quoted}`;
}
