/** Nested settings, as parsed from a file. */
export type Tree = { [key: string]: unknown };

export function isTree(value: unknown): value is Tree {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function valueAt(tree: unknown, path: readonly string[]): unknown {
  return path.reduce((node, key) => (isTree(node) && Object.hasOwn(node, key) ? node[key] : undefined), tree);
}

export function setAt(tree: Tree, [key, ...rest]: readonly string[], value: unknown): void {
  if (key === undefined || key === "__proto__") return;
  if (rest.length > 0) {
    if (!isTree(tree[key])) tree[key] = {};
    setAt(tree[key] as Tree, rest, value);
  } else if (value === undefined) delete tree[key];
  else tree[key] = value;
}
