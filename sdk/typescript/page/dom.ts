export function byId(id: string): HTMLElement {
  return document.getElementById(id) as HTMLElement;
}

export function field(id: string): HTMLInputElement {
  return byId(id) as HTMLInputElement;
}

/** Makes an element. A string among its children is always text. */
export function make(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** Sets an element's children, and keeps those that are the same: a new one would undo a selection, and be read out again. */
export function fill(parent: HTMLElement, ...children: (Node | string)[]): void {
  const old = [...parent.childNodes];
  const wanted = children.map((child) => {
    const node = typeof child === "string" ? document.createTextNode(child) : child;
    const same = old.findIndex((other) => other.isEqualNode(node));
    return same < 0 ? node : (old.splice(same, 1)[0] as Node);
  });
  for (const node of old) node.remove();
  wanted.forEach((node, i) => {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
}

/** Shows as much of a hash as fits. One click selects all of it. */
export function hash(text: string): HTMLElement {
  return make("span", "hash", text);
}

export function figure(label: string, ...value: (Node | string)[]): HTMLElement {
  return make("div", "", make("dt", "", label), make("dd", "", ...value));
}

/** Returns a function that has `draw` run soon, and at most once in that time. A block brings thousands of events at once. */
export function paced(ms: number, draw: () => void): () => void {
  let due = false;
  let last = -Infinity;
  return () => {
    if (due) return;
    due = true;
    setTimeout(() => {
      due = false;
      last = performance.now();
      draw();
    }, Math.max(0, last + ms - performance.now()));
  };
}
