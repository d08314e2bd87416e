// The page's addresses: "#" for alarms, "#/sessions", "#/sources", "#pump" and "#pump?step=1200".

const VIEWS = new Map(
  Object.entries({ "": "overview", "/sessions": "list", "/sources": "sources" }),
);

/** A moment is a `step`. Its time `t` tells it from the step of that number after a rollback. */
export const linkTo = (name, moment) =>
  `#${name}${moment ? `?${new URLSearchParams(moment)}` : ""}`;

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // a stray %, which no name has
  }
}

/** The view that the address asks for and, for a session, its name and perhaps a moment. */
export function readAddress() {
  const [place, query] = decoded(location.hash.slice(1)).split("?");
  if (VIEWS.has(place)) return { view: VIEWS.get(place), name: null };
  const [step, t] = ["step", "t"].map((key) => parseFloat(new URLSearchParams(query).get(key)));
  return { view: "session", name: place, moment: step > 0 ? { step, t } : undefined };
}

/** Drop the moment from the address, so that a link to it can be followed again. */
export const leaveMoment = () => history.replaceState(null, "", linkTo(readAddress().name));
