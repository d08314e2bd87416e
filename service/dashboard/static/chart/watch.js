// Follows one session through bursts, restarts and rollbacks: its history, then each new step.

import { openWatch, read, sessionPath } from "../lib/api.js";
import { sleep } from "../lib/dom.js";
import { KEPT_STEPS, Trace } from "./trace.js";

const RETRY_MS = 1500;
const REST_MS = 500; // between reads of the history, for a stream that outruns its socket
const MOST_WAITING = 20; // messages; the history has whatever is dropped
const SESSION_REPLACED = 4409;

/** `trace` brought up to date, or a new one if the service's history no longer goes on from it. */
async function caughtUp(name, trace) {
  const history = (query) => read(`${sessionPath(name)}/history`, { limit: KEPT_STEPS, ...query });
  if (trace.lastStep) {
    const columns = await history({ after: trace.lastStep - 1 });
    if (trace.isContinuedBy(columns) && columns.step.length < KEPT_STEPS) {
      trace.append(columns);
      return trace;
    }
  }
  const fresh = new Trace();
  fresh.append(await history());
  return fresh;
}

/** Calls `onTrace` as steps arrive and `onLink` as the connection changes, until `signal` aborts. */
export async function watch(name, signal, onTrace, onLink) {
  let trace = new Trace();
  while (!signal.aborted) {
    // The socket opens first, so that no step or rollback can fall between it and the history.
    const link = await connect(name, signal);
    try {
      do {
        trace = await caughtUp(name, trace);
        if (signal.aborted) return;
        onTrace(trace);
        // Where a proxy rules out a socket, the outer loop polls instead.
        onLink(link ? "Live" : "Polling");
        for (let columns; (columns = await link?.next()) && trace.append(columns);) onTrace(trace);
        if (link?.isOpen()) await sleep(REST_MS);
      } while (link?.isOpen());
    } catch {
      link?.close();
      if (!signal.aborted) onLink("Reconnecting");
    }
    const code = await link?.closed;
    if (link && !signal.aborted) onLink("Reconnecting");
    if (code !== SESSION_REPLACED) await sleep(RETRY_MS);
  }
}

/** An open socket, whose `next` gives each message and at the end undefined; or else null. */
function connect(name, signal) {
  return new Promise((resolve) => {
    const socket = openWatch(name);
    const waiting = [];
    let wake = () => {};
    const close = () => socket.close();
    const isOpen = () => socket.readyState === WebSocket.OPEN;
    signal.addEventListener("abort", close);
    const closed = new Promise((resolveClosed) => {
      socket.onclose = ({ code }) => {
        signal.removeEventListener("abort", close);
        resolve(null);
        resolveClosed(code);
        wake();
      };
    });
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.error) return;
      if (waiting.push(message) > MOST_WAITING) waiting.shift();
      wake();
    };
    async function next() {
      if (isOpen() && !waiting.length) await new Promise((resume) => (wake = resume));
      return isOpen() ? waiting.shift() : undefined;
    }
    socket.onopen = () => resolve({ next, isOpen, close, closed });
  }).catch(() => null);
}
