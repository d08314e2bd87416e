// Alarms as rows, for the first screen and for a session's page.

import { confirmed, rowButton, toast } from "../lib/actions.js";
import { linkTo } from "../lib/address.js";
import { read, request, sessionPath } from "../lib/api.js";
import { breakable, element, setText, syncChildren } from "../lib/dom.js";
import { quantity } from "../lib/numbers.js";
import { duration, moment } from "../lib/times.js";

/** The latest alarms that match, newest first, and how many are active over all sessions. */
export async function readAlarms(query) {
  const { alarms, active } = await read("v1/alarms", { latest: true, ...query });
  return { alarms: alarms.reverse(), total: active };
}

async function accept(name) {
  const consequence =
    "The alarm ends, and what the stream does now becomes its normal. " +
    "If this is a fault, it will not be reported again.";
  if (!(await confirmed(`Accept the present as normal for ${name}?`, consequence, "Accept")))
    return;
  await request("POST", `${sessionPath(name)}/baseline`);
  toast(`${name} is learning its new normal`);
}

function createRow({ session, kind, began, ended }) {
  // A silence begins by the service's clock, not at the time of its step.
  const href = linkTo(session, { step: began.step, ...(kind !== "silent" && { t: began.t }) });
  const title = element(
    "a",
    { href, title: "Open the chart at that moment" },
    element("span", { className: "kind" }, kind),
    element("b", {}, ...breakable(session)),
    element("span", { className: "text" }),
    element("small"),
  );
  // Silence is not something that a stream could learn as normal.
  const action =
    ended || kind === "silent"
      ? []
      : [rowButton("Accept as normal", session, "writes", () => accept(session))];
  return element("li", { className: ended ? "alarm" : "alarm active" }, title, ...action);
}

function fillRow(row, { text, began, ended, peak }) {
  const when = ended
    ? `${moment(began.t)}, for ${duration(ended.t - began.t)}`
    : `since ${moment(began.t)}`;
  setText(row.querySelector(".text"), text);
  setText(
    row.querySelector("small"),
    peak == null ? when : `${when} · peak score ${quantity(peak)}`,
  );
}

export function showAlarms(list, alarms) {
  syncChildren(list, alarms, ({ id, ended }) => `${id} ${Boolean(ended)}`, createRow, fillRow);
}
