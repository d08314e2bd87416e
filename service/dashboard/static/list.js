// The list of sessions. The service searches and pages, so its cost does not grow with their number.

import { read } from "./api.js";
import { byId, element, latestOnly, setText, syncChildren } from "./dom.js";
import { age, compact, count, percent, plural, secondsSince } from "./format.js";

const PAGE_SIZE = 50;

export const linkTo = (name) => `#${name}`;
const searchText = () => byId("search").value.trim();

function createRow(name) {
  const cells = ["b", "small", "small", "small"].map((tag) =>
    element(tag, { className: "clipped" }),
  );
  cells[0].textContent = name;
  return element("li", {}, element("a", { href: linkTo(name), title: name }, ...cells));
}

function fillRow(row, { error, step, size, updated_at: updatedAt, metrics }) {
  const [, when, amounts, skill] = row.firstChild.children;
  setText(when, error ? "damaged" : age(updatedAt));
  when.className = error ? "problem" : step && secondsSince(updatedAt) < 3 ? "good" : "";
  setText(
    amounts,
    error ? "" : `step ${step < 1e6 ? count(step) : compact(step)} · size ${count(size)}`,
  );
  setText(skill, error ? "" : `skill ${percent(metrics.skill)}`);
}

export class SessionList {
  #cursors = []; // where each page after the first starts
  #next = null;
  #selected = null;
  #latest = latestOnly();
  #onAnswer;

  /** `onAnswer` gets each listing as `{value}`, or its failure as `{error}`. */
  constructor(onAnswer) {
    this.#onAnswer = onAnswer;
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

  #read(limit) {
    const query = { limit, after: this.#cursors.at(-1) ?? "", search: searchText() };
    return read(`v1/sessions?${new URLSearchParams(query)}`);
  }

  async refresh() {
    const answer = await this.#latest(this.#read(PAGE_SIZE));
    if (answer?.value) this.#show(answer.value);
    if (answer) this.#onAnswer(answer);
  }

  async #turnTo(cursors) {
    [this.#cursors, this.#next] = [cursors, null];
    await this.refresh();
    byId("sessions").scrollTop = 0;
  }

  #show({ sessions, next, total }) {
    const list = byId("sessions");
    syncChildren(
      list,
      sessions.map(({ name }) => name),
      (index) => createRow(sessions[index].name),
    );
    sessions.forEach((session, index) => fillRow(list.children[index], session));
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
      const first = await this.#read(1).then(
        ({ sessions }) => sessions[0],
        () => null,
      );
      if (first) location.hash = linkTo(first.name);
    }
  }
}
