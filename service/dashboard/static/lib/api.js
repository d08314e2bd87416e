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

function unreachable() {
  throw new ApiError({ code: "unreachable", message: "the service cannot be reached" });
}

let clockLead = 0;

/** Unix seconds by the service's clock, which may differ from this machine's. */
export const serviceTime = () => Date.now() / 1000 + clockLead;

export const isName = (text) => /^[A-Za-z0-9][\w.:-]{0,127}$/.test(text);
export const sessionPath = (name) => `v1/sessions/${name}`;
export const sourcePath = (name) => `v1/sources/${name}`;

/** The path for a name that a user gave. Any other text could spell another route. */
export function checked(pathOf, name) {
  if (!isName(name)) throw new ApiError({ code: "invalid_name" });
  return pathOf(name);
}

/** Headers and base64 hold bytes, and the service reads those as UTF-8. */
const utf8 = (text) => String.fromCharCode(...new TextEncoder().encode(text));

/** The response, if it is a success. Otherwise throws an ApiError. */
export async function request(method, path, { body, signal, secret = key.get() } = {}) {
  const headers = secret ? { Authorization: `Bearer ${utf8(secret)}` } : {};
  const options = { method, headers, body, signal, cache: "no-store" };
  const response = await fetch(path, options).catch(unreachable);
  const lead = (Date.parse(response.headers.get("date")) - Date.now()) / 1000;
  clockLead = Math.abs(lead) > 5 ? lead : 0; // the header is only good to a second or two
  if (response.ok) return response;
  if (response.status === 401 && secret === key.get())
    access.dispatchEvent(new Event("unauthorized"));
  // A proxy's error page is not JSON.
  const problem = await response.json().catch(() => ({}));
  if (!problem.error) unreachable();
  throw new ApiError(problem.error);
}

export async function read(path, query) {
  const address = query ? `${path}?${new URLSearchParams(query)}` : path;
  const response = await request("GET", address, { signal: AbortSignal.timeout(PATIENCE_MS) });
  return response.json().catch(unreachable);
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
  if (!key.get()) return new WebSocket(url);
  const base64url = btoa(utf8(key.get())).replace(
    /[+/=]/g,
    (c) => ({ "+": "-", "/": "_" })[c] ?? "",
  );
  return new WebSocket(url, ["kafserve", `bearer64.${base64url}`]);
}

/** A command to paste into a shell. It names the key's variable, never the key. */
export function curl(path, body, options = "") {
  const quoted = `'${JSON.stringify(body).replaceAll("'", "'\\''")}'`;
  const header = key.get() ? '-H "Authorization: Bearer $KAFSERVE_API_KEY" ' : "";
  return `curl ${options}${header}${new URL(path, document.baseURI)} -d ${quoted}`;
}
