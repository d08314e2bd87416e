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

/** The number of active alarms shows on every view, and on the browser's tab. */
function showAlarmCount(total) {
  setText(byId("alarm-count"), total ? count(total) : "");
  const title = address.name ? `${address.name} · kafserve` : "kafserve";
  document.title = total ? `(${count(total)}) ${title}` : title;
}

async function refreshFleet() {
  const active = await readAlarms({ active: true, limit: MOST_ACTIVE });
  showAlarmCount(active.total);
  const listing = await list.refresh(active.alarms);
  if (listing?.error) throw listing.error;
  if (address.view === "sources") await showSources();
  else if (address.view !== "session" && listing) await showOverview(active, listing.value.total);
  return isReady
    ? ""
    : read("health/ready").then(
        () => "",
        (error) => `${explain(error)}…`,
      );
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

const refreshSession = async () => address.name !== null && page.refresh();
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
repeat(REFRESH_MS, refreshAndReport);
repeat(REFRESH_MS, refreshSession);
