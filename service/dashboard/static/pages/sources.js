// The list of sources, with what each has taken in and what it last refused.

import { confirmed, rowButton, toast } from "../lib/actions.js";
import { curl, read, request, sourcePath } from "../lib/api.js";
import { breakable, byId, element, setText, syncChildren } from "../lib/dom.js";
import { count, plural } from "../lib/numbers.js";
import { moment } from "../lib/times.js";

const MOST_SOURCES = 1000;

function traits({ targets, inputs, time, topic, config }) {
  const named = (label, value) => value && `${label}: ${[value].flat().join(", ")}`;
  return [
    named("targets", targets ?? "every number"),
    named("inputs", inputs),
    named("time", time),
    named("topic", topic),
    config.alarm && "alarms on",
  ].filter(Boolean);
}

async function discard(name) {
  const consequence = "Its devices' messages will no longer be taken. Its sessions stay.";
  if (!(await confirmed(`Delete the source ${name}?`, consequence, "Delete"))) return;
  await request("DELETE", sourcePath(name));
  toast(`Deleted the source ${name}`);
}

function exampleCommand(name, { targets, inputs }) {
  const fields = [...(Array.isArray(inputs) ? inputs : []), ...(targets ?? ["temperature"])];
  return curl(`${sourcePath(name)}/device-1`, Object.fromEntries(fields.map((key) => [key, 21.5])));
}

function createCard({ name, config }) {
  const card = byId("source-card").content.firstElementChild.cloneNode(true);
  const chips = traits(config).map((text) => element("span", { className: "chip" }, text));
  card.querySelector("h2").append(...breakable(name));
  card
    .querySelector("header")
    .append(rowButton("Delete", name, "danger writes", () => discard(name)));
  card.querySelector(".traits").append(...chips);
  card.querySelector("pre").append(exampleCommand(name, config));
  card.querySelector(".finds").onclick = () => {
    byId("search").value = `${name}.`;
    byId("search").dispatchEvent(new Event("input"));
  };
  return card;
}

function fillCard(card, { messages, sessions, rejected, last_error: error }) {
  setText(card.querySelector(".finds"), plural(sessions, "session"));
  setText(
    card.querySelector(".counts"),
    `${plural(messages, "message")} · ${count(rejected)} rejected`,
  );
  const problem = card.querySelector(".problem");
  problem.hidden = !error;
  if (error) setText(problem, `Last error, ${moment(error.t)}: ${error.message}`);
}

export async function showSources() {
  const { sources, total } = await read("v1/sources", { limit: MOST_SOURCES });
  const keyOf = ({ name, config }) => JSON.stringify([name, config]);
  syncChildren(byId("source-list"), sources, keyOf, createCard, fillCard);
  const cut =
    total > sources.length ? `The first ${count(sources.length)} of ${count(total)}.` : "";
  setText(byId("source-count"), sources.length ? cut : "There are no sources yet.");
}
