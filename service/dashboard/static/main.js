// Ties the list, the session's page and the address together.

import { read } from "./api.js";
import { offerCreation } from "./create.js";
import { byId, repeat, setText } from "./dom.js";
import { curl, sentence } from "./format.js";
import { linkTo, SessionList } from "./list.js";
import { SessionPage } from "./session.js";
import { manageKey } from "./unlock.js";

const REFRESH_MS = 1000;
const narrow = matchMedia("(max-width: 760px)");
const list = new SessionList(onListing);
const page = new SessionPage(() => go(""));
let isReady = false;

function go(name) {
  history.pushState(null, "", linkTo(name));
  followAddress();
  list.refresh();
}

function followAddress() {
  const name = location.hash.slice(1).split(/[/%]/)[0] || null; // a name, never a deeper route
  document.title = name ? `${name} · kafserve` : "kafserve";
  byId("welcome").hidden = true;
  list.select(name);
  page.open(name);
}

function showBanner(text) {
  byId("banner").hidden = !text;
  setText(byId("banner"), text);
}

function onListing({ value: listing, error }) {
  if (error) {
    isReady = false;
    showBanner(error.code === "unauthorized" ? "" : `${sentence(error.message)}. Trying again…`);
    return;
  }
  if (!isReady) checkReadiness();
  if (page.name) return;
  byId("welcome").hidden = listing.total > 0;
  const commands = [
    curl("boiler", "", { lags: 8, coverage: 0.9 }, "-X PUT "),
    curl("boiler", "/samples", { d: 21.5 }),
  ];
  setText(byId("welcome-commands"), commands.join("\n"));
  // Beside the list there is room for a session, so one is always open.
  if (listing.sessions.length && !narrow.matches) {
    history.replaceState(null, "", linkTo(listing.sessions[0].name));
    followAddress();
  }
}

async function checkReadiness() {
  const problem = await read("health/ready").then(
    () => "",
    (error) => `${sentence(error.message)}…`,
  );
  isReady = !problem;
  showBanner(problem);
}

manageKey(() => Promise.all([list.refresh(), page.refresh()]));
offerCreation(go);
addEventListener("hashchange", () => {
  followAddress();
  if (!page.name) list.refresh();
});
followAddress();
repeat(REFRESH_MS, () => list.refresh());
repeat(REFRESH_MS, () => page.refresh());
