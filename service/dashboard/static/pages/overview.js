// The first screen: is anything wrong?

import { linkTo } from "../lib/address.js";
import { curl, read, sessionPath } from "../lib/api.js";
import { byId, element, setText, syncChildren } from "../lib/dom.js";
import { count, plural } from "../lib/numbers.js";
import { readAlarms, showAlarms } from "./alarms.js";

const RECENT = 20;

function showVerdict(className, heading, detail) {
  byId("verdict").className = className;
  setText(byId("verdict").querySelector("h1"), heading);
  setText(byId("verdict").querySelector("p"), detail);
}

function showWelcome() {
  const path = sessionPath("boiler");
  const commands = [
    curl(path, { coverage: 0.9, alarm: true }, "-X PUT "),
    curl(`${path}/samples`, { d: 21.5 }),
  ];
  setText(byId("welcome-commands"), commands.join("\n"));
}

function showDemo(streams) {
  const createRow = ([name, about]) => {
    const parts = [element("b", {}, name), element("span", {}, about)];
    return element("li", {}, element("a", { href: linkTo(name) }, ...parts));
  };
  byId("demo").hidden = !streams.length;
  syncChildren(byId("demo-streams"), streams, ([name]) => name, createRow);
}

/** An old answer must never pass for "all is well". */
export function showUnknown() {
  byId("welcome").hidden = true;
  byId("alarms").hidden = false;
  showVerdict("unknown", "Alarms unknown", "Anything below is as it was last seen.");
}

/** `active` are the latest active alarms and their `total`, and `sessions` is how many there are. */
export async function showOverview(active, sessions) {
  const [recent, demo] = await Promise.all([
    readAlarms({ active: false, limit: RECENT }),
    read("v1/demo"),
  ]);
  const isEmpty = !sessions && !recent.alarms.length;
  [byId("welcome").hidden, byId("alarms").hidden] = [!isEmpty, isEmpty];
  if (isEmpty) return showWelcome();

  const among = `Among ${plural(sessions, "session")}.`;
  const { alarms, total } = active;
  const shown = total > alarms.length ? ` These are the latest ${count(alarms.length)}.` : "";
  if (total) showVerdict("alarmed", plural(total, "active alarm"), among + shown);
  else
    showVerdict("quiet", "No active alarms", `${among} Only those with alarms on can raise one.`);
  showAlarms(byId("active-alarms"), alarms);
  showAlarms(byId("recent-alarms"), recent.alarms);
  byId("recent").hidden = !recent.alarms.length;
  showDemo(Object.entries(demo.streams));
}
