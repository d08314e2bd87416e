// Follows one session through restarts and rollbacks: its history, then each new step.

import { openWatch, read, sessionPath } from "./api.js";
import { sleep } from "./dom.js";
import { KEPT_STEPS, Trace } from "./trace.js";

const RETRY_MS = 1500;
const SESSION_REPLACED = 4409;

/** Calls `onTrace` as steps arrive and `onLink` as the connection changes, until `signal` aborts. */
export async function watch(name, signal, onTrace, onLink) {
  while (!signal.aborted) {
    const early = [];
    let receive = (rows) => early.push(rows);
    // The socket opens first, so that no step or rollback can fall between it and the history.
    const link = await connect(name, signal, (rows) => receive(rows));
    try {
      const history = await read(`${sessionPath(name)}/history?limit=${KEPT_STEPS}`);
      if (signal.aborted) return;
      const trace = new Trace();
      receive = (rows) => {
        trace.append(rows);
        onTrace(trace);
      };
      [history, ...early].forEach(receive);
      // Where a proxy or the key's characters rule out a socket, this loop polls instead.
      onLink(link ? "Live" : "Polling");
    } catch {
      link?.close();
      if (!signal.aborted) onLink("Reconnecting");
    }
    const code = await link?.closed;
    if (link && !signal.aborted) onLink("Reconnecting");
    if (code !== SESSION_REPLACED) await sleep(RETRY_MS);
  }
}

/** An open socket's `close` and the promise of its closing code, or null if it does not open. */
function connect(name, signal, onRows) {
  return new Promise((resolve) => {
    const socket = openWatch(name);
    const close = () => socket.close();
    signal.addEventListener("abort", close);
    const closed = new Promise((resolveClosed) => {
      socket.onclose = ({ code }) => {
        signal.removeEventListener("abort", close);
        resolve(null);
        resolveClosed(code);
      };
    });
    socket.onopen = () => resolve({ close, closed });
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (!message.error) onRows(message);
    };
  }).catch(() => null);
}
