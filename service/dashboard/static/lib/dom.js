// Small tools for the page. Text only ever enters it as text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Leaves equal text alone, so that a selection in it survives. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** A name that wraps after its dots and colons, so that no part of it need be cut off. */
export const breakable = (name) =>
  name.split(/(?<=[.:_])/).flatMap((part) => [part, element("wbr")]);

/** Give `parent` a child for each item. Children that stay are not moved, and so keep the focus. */
export function syncChildren(parent, items, keyOf, create, fill = () => {}) {
  const wanted = new Set(items.map(keyOf));
  for (const child of [...parent.children]) if (!wanted.has(child.dataset.key)) child.remove();
  items.forEach((item, index) => {
    if (parent.children[index]?.dataset.key !== keyOf(item)) {
      const child = create(item);
      child.dataset.key = keyOf(item);
      parent.insertBefore(child, parent.children[index] ?? null);
    }
    fill(parent.children[index], item);
  });
  while (parent.children.length > items.length) parent.lastChild.remove();
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Run `task` again and again, each run after the last has ended. */
export async function repeat(ms, task) {
  for (;;) {
    await task().catch(reportError);
    await sleep(ms);
  }
}

/** A way to ask for a redraw that leaves half of the time free, so messages never pile up. */
export function paced(draw) {
  let rested = Promise.resolve();
  let isDue = false;
  return async () => {
    if (isDue) return;
    isDue = true;
    await rested;
    requestAnimationFrame(() => {
      const started = performance.now();
      // A timer fires only after the frame is painted, so this counts the painting too.
      rested = sleep(0).then(() => sleep(Math.min(1000, performance.now() - started)));
      isDue = false;
      draw();
    });
  };
}

/** Wraps promises so that only the latest one counts: one that is overtaken gives undefined. */
export function latestOnly() {
  let latest;
  return async (promise) => {
    latest = promise;
    const outcome = await promise.then(
      (value) => ({ value }),
      (error) => ({ error }),
    );
    return promise === latest ? outcome : undefined;
  };
}
