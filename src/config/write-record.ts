import { isDeepStrictEqual } from "node:util";
import { Failure } from "../failure.ts";
import { readJson } from "./files.ts";
import { setAt, type Tree, valueAt } from "./tree.ts";

/** A value that a launch put in one of the user's files, and what stood there before. */
export interface Written {
  path: string[];
  value: unknown;
  previous?: unknown;
}

/** Tells our values from the user's own, so that ours can be updated and withdrawn. */
export interface WriteRecord {
  version: 1;
  strata: Written[];
  settings: Written[];
}

export function readWriteRecord(file: string): WriteRecord {
  const { version = 1, strata = [], settings = [] } = readJson(file) ?? {};
  if (version !== 1) throw new Failure(`${file} was written by a newer strata-pi. Upgrade, or delete the file.`);
  return { version, strata, settings } as WriteRecord;
}

export function isIntact(tree: Tree, { path, value }: Written): boolean {
  return isDeepStrictEqual(valueAt(tree, path), value);
}

/** The file as the user alone wrote it. */
export function withoutWritten(tree: Tree, written: Written[]): Tree {
  const own = structuredClone(tree);
  for (const entry of written) if (isIntact(tree, entry)) setAt(own, entry.path, entry.previous);
  return own;
}
