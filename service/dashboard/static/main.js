// Ties the address to the views, and keeps the one in sight up to date.

import { offerNewSessions } from "./forms/session.js";
import { offerNewSources } from "./forms/source.js";
import { manageKey } from "./forms/unlock.js";
import { actions } from "./lib/actions.js";
import { readAddress } from "./lib/address.js";
import { read } from "./lib/api.js";
import { byId, latestOnly, repeat, setText } from "./lib/dom.js";
import { explain } from "./lib/messages.js";
import { count } from "./lib/numbers.js";
import { readAlarms } from "./pages/alarms.js";
import { SessionList } from "./pages/list.js";
import { showOverview, showUnknown } from "./pages/overview.js";
import { SessionPage } from "./pages/session.js";
import { showSources } from "./pages/sources.js";

const REFRESH_MS = 1000;
const MOST_ACTIVE = 200;
const list = new SessionList();
const page = new SessionPage();
const latest = latestOnly();
let address;
let isReady = false;

function showBanner(text) {
  byId("banner").hidden = !text;
  setText(byId("banner"), text);
}

/** Read the active alarms. Their number shows on every view, and on the browser's tab. */
async function countAlarms() {
  let number = "?";
  try {
    const active = await readAlarms({ active: true, limit: MOST_ACTIVE });
    number = active.total ? count(active.total) : "";
    return active;
  } finally {
    setText(byId("alarm-count"), number);
    const title = address.name ? `${address.name} · kafserve` : "kafserve";
    document.title = number ? `(${number}) ${title}` : title;
  }
}

const readDelay = () =>
  read("health/ready").then(
    () => "",
    (error) => `${explain(error)}…`,
  );

/** Resolves to what still delays the service's start, if anything. */
async function refreshFleet() {
  const active = await countAlarms();
  const listing = await list.refresh(active.alarms);
  if (listing?.error) throw listing.error;
  if (address.view === "sources") await showSources();
  else if (address.view !== "session" && listing) await showOverview(active, listing.value.total);
  return isReady ? "" : readDelay();
}

async function refreshAndReport() {
  const { value: delay, error } = (await latest(refreshFleet())) ?? {};
  if (delay === undefined && !error) return;
  if (error && !error.code) throw error;
  isReady = delay === "";
  document.body.classList.toggle("cut-off", Boolean(error));
  if (error) showUnknown();
  showBanner(delay ?? (error.code === "unauthorized" ? "" : `${explain(error)}. Trying again…`));
}

const refreshSession = async () => address.name !== null && !document.hidden && page.refresh();
const refresh = () => Promise.all([refreshAndReport(), refreshSession()]);

function followAddress() {
  address = readAddress();
  document.body.dataset.view = address.view;
  list.select(address.name);
  page.open(address.name, address.moment);
}

manageKey();
offerNewSessions();
offerNewSources();
followAddress();
addEventListener("hashchange", () => {
  followAddress();
  refresh();
});
actions.addEventListener("change", refresh);
// A tab in the background only keeps its title true.
repeat(REFRESH_MS, () => (document.hidden ? countAlarms().catch(() => {}) : refreshAndReport()));
repeat(REFRESH_MS, refreshSession);
