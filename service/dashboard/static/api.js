// Calls to the service's public API, and the key that goes with them.

import { element } from "./dom.js";

const KEY_ITEM = "kafserve-key";
const PATIENCE_MS = 15_000;

export const key = {
  get: () => sessionStorage.getItem(KEY_ITEM),
  set: (value) => sessionStorage.setItem(KEY_ITEM, value),
  forget: () => sessionStorage.removeItem(KEY_ITEM),
};

/** Fires "unauthorized" when the service asks for a key. */
export const access = new EventTarget();

class ApiError extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

let clockLead = 0;

/** Unix seconds by the service's clock, which may differ from this machine's. */
export const serviceTime = () => Date.now() / 1000 + clockLead;

export const sessionPath = (name) => `v1/sessions/${encodeURIComponent(name)}`;

/** The response, if it is a success. Otherwise throws an ApiError. */
export async function request(method, path, { body, signal, secret = key.get() } = {}) {
  // A header holds bytes, and the service reads them as UTF-8.
  const bytes = secret && String.fromCharCode(...new TextEncoder().encode(secret));
  const headers = bytes ? { Authorization: `Bearer ${bytes}` } : {};
  const unreachable = { code: "unreachable", message: "the service cannot be reached" };
  const response = await fetch(path, { method, headers, body, signal, cache: "no-store" }).catch(
    () => {
      throw new ApiError(unreachable);
    },
  );
  const lead = (Date.parse(response.headers.get("date")) - Date.now()) / 1000;
  clockLead = Math.abs(lead) > 5 ? lead : 0; // the header is only good to a second or two
  if (response.ok) return response;
  if (response.status === 401 && secret === key.get())
    access.dispatchEvent(new Event("unauthorized"));
  // A proxy's error page is not JSON.
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(problem.error ?? unreachable);
}

export async function read(path) {
  const response = await request("GET", path, { signal: AbortSignal.timeout(PATIENCE_MS) });
  return response.json();
}

/** Save a response as a file. A plain link could not carry the key. */
export async function download(path, fileName) {
  const href = URL.createObjectURL(await (await request("GET", path)).blob());
  element("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Whether a key may change things. An empty gateway tick asks that and changes nothing. */
export async function mayWrite(secret) {
  try {
    await request("POST", "v1/samples", { body: "{}", secret });
    return true;
  } catch (error) {
    if (error.code === "read_only") return false;
    throw error;
  }
}

export function openWatch(name) {
  const url = new URL(`${sessionPath(name)}/watch`, document.baseURI);
  url.protocol = url.protocol.replace("http", "ws");
  return new WebSocket(url, key.get() ? ["kafserve", `bearer.${key.get()}`] : []);
}
