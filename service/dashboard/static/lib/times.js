// Times as people read them, in the browser's language and time zone.

import { serviceTime } from "./api.js";
import { setText } from "./dom.js";
import { quantity } from "./numbers.js";

export const DAY = 86400;
const UNITS = Object.entries({ d: DAY, h: 3600, min: 60, s: 1 });
const JUST_NOW = 3; // seconds

const unitOf = (seconds) => UNITS.find(([, length]) => seconds >= length) ?? UNITS.at(-1);

/** An exact length of time, such as "90 min". */
export function period(seconds) {
  const [unit, length] = UNITS.find(([, length]) => seconds % length === 0) ?? UNITS.at(-1);
  return `${quantity(seconds / length)} ${unit}`;
}

/** A rough length of time, such as "1 h". */
export function duration(seconds) {
  const [unit, length] = unitOf(seconds);
  return seconds < 1 ? "under 1 s" : `${Math.floor(seconds / length)} ${unit}`;
}

export function formatTime(time, options) {
  return new Date(time * 1000).toLocaleString(undefined, options);
}

/** A time, with as much of its date as differs from today's. */
export function moment(time) {
  const [date, today] = [new Date(time * 1000), new Date()];
  return formatTime(time, {
    ...(date.getFullYear() !== today.getFullYear() && { year: "numeric" }),
    ...(date.toDateString() !== today.toDateString() && { month: "short", day: "numeric" }),
    ...{ hour: "2-digit", minute: "2-digit", second: "2-digit" },
  });
}

function writeAge(node) {
  const seconds = serviceTime() - node.dataset.since;
  setText(node, seconds < JUST_NOW ? "now" : `${duration(seconds)} ago`);
  node.classList.toggle("fresh", seconds < JUST_NOW);
}

/** Make a node tell the time since `time`. It goes on counting while the service is silent. */
export function showAge(node, time) {
  node.dataset.since = time;
  writeAge(node);
}

setInterval(() => document.querySelectorAll("[data-since]").forEach(writeAge), 1000);
