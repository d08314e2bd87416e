// The list of sessions. The service searches and pages, so its cost does not grow with their number.

import { linkTo } from "../lib/address.js";
import { checked, read, sessionPath } from "../lib/api.js";
import { breakable, byId, element, latestOnly, setText, syncChildren } from "../lib/dom.js";
import { compact, count, percent, plural } from "../lib/numbers.js";
import { showAge } from "../lib/times.js";

const PAGE_SIZE = 50;

const searchText = () => byId("search").value.trim();

function createRow({ name }) {
  const facts = ["age", "", ""].map((className) => element("small", { className }));
  const link = element("a", { href: linkTo(name) }, element("b", {}, ...breakable(name)), ...facts);
  return element("li", {}, link);
}

function fillRow(row, { error, step, updated_at: updatedAt, metrics }, alarm) {
  const [, when, amount, state] = row.firstChild.children;
  when.hidden = Boolean(error);
  if (!error) showAge(when, updatedAt);
  setText(amount, error ? "" : `step ${step < 1e6 ? count(step) : compact(step)}`);
  const trouble = error ? "damaged" : alarm && `${alarm.kind} alarm`;
  setText(state, trouble ?? `skill ${percent(metrics.skill)}`);
  state.className = trouble ? "problem" : "";
}

/** The session of exactly this name, or else the first that holds it. */
async function bestMatch(search) {
  const isAbsent = ({ code }) => ["session_not_found", "invalid_name"].includes(code);
  try {
    return (await read(checked(sessionPath, search))).name;
  } catch (error) {
    if (!isAbsent(error)) return search;
  }
  return (await read("v1/sessions", { search, limit: 1 })).sessions[0]?.name;
}

export class SessionList {
  #cursors = []; // where each page after the first starts
  #next = null;
  #selected = null;
  #latest = latestOnly();
  #alarms = [];

  constructor() {
    byId("search").oninput = () => this.#turnTo([]);
    byId("next-page").onclick = () => this.#next && this.#turnTo([...this.#cursors, this.#next]);
    byId("previous-page").onclick = () => this.#turnTo(this.#cursors.slice(0, -1));
    byId("sidebar").onkeydown = (event) => this.#onKey(event);
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target.closest("input, dialog")) return;
      event.preventDefault();
      byId("search").select();
    });
  }

  select(name) {
    this.#selected = name;
    const rows = [...byId("sessions").children];
    const current = rows.find((row) => row.dataset.key === name);
    for (const row of rows) {
      row.firstChild.setAttribute("aria-current", row === current ? "page" : "false");
      // The list is one stop for the Tab key; the arrows move within it.
      row.firstChild.tabIndex = row === (current ?? rows[0]) ? 0 : -1;
    }
  }

  /** Read the list again, marking the sessions of these active alarms. Gives `{value}` or `{error}`. */
  async refresh(alarms = this.#alarms) {
    this.#alarms = alarms;
    const query = { limit: PAGE_SIZE, after: this.#cursors.at(-1) ?? "", search: searchText() };
    const answer = await this.#latest(read("v1/sessions", query));
    if (answer?.value) this.#show(answer.value);
    return answer;
  }

  async #turnTo(cursors) {
    [this.#cursors, this.#next] = [cursors, null];
    await this.refresh();
    byId("sessions").scrollTop = 0;
  }

  #show({ sessions, next, total }) {
    const alarmOf = ({ name }) => this.#alarms.find(({ session }) => session === name);
    const fill = (row, session) => fillRow(row, session, alarmOf(session));
    syncChildren(byId("sessions"), sessions, ({ name }) => name, createRow, fill);
    this.select(this.#selected);

    this.#next = next;
    const before = this.#cursors.length * PAGE_SIZE;
    const isPaged = before > 0 || next !== null;
    Object.assign(byId("previous-page"), { hidden: !isPaged, disabled: !before });
    Object.assign(byId("next-page"), { hidden: !isPaged, disabled: !next });
    const range = `${count(before + 1)}–${count(before + sessions.length)}`;
    let text = isPaged ? `${range} of ${count(total)}` : plural(total, "session");
    if (searchText())
      text = isPaged ? `Matches ${range}` : `${sessions.length} of ${count(total)} match`;
    setText(byId("count"), text);
  }

  async #onKey(event) {
    const stops = [byId("search"), ...byId("sessions").querySelectorAll("a")];
    const index = stops.indexOf(event.target);
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move && index >= 0) {
      event.preventDefault();
      stops[index + move]?.focus();
    } else if (event.key === "Enter" && index === 0) {
      // The list may still be that of fewer letters. Its own refresh reports any failure.
      const name = await bestMatch(searchText()).catch(() => null);
      if (name) location.hash = linkTo(name);
    }
  }
}
