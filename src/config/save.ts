import {
  accessSync,
  chmodSync,
  constants,
  existsSync,
  mkdirSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statfsSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, resolve } from "node:path";
import { codeOf, Failure, messageOf } from "../failure.ts";
import { jsonc, parseJson, readText } from "./files.ts";
import { isTree, type Tree, valueAt } from "./tree.ts";

/** Undefined removes the key. */
export interface Edit {
  path: string[];
  value: unknown;
}

const REMEDIES: Record<string, string> = {
  ENOSPC: "the disk is full. Free some space",
  EDQUOT: "the disk quota is used up. Free some space",
  EROFS: "the disk is read-only. Set PI_CODING_AGENT_DIR to a writable folder",
  EACCES: "permission is denied. Make it writable, or set PI_CODING_AGENT_DIR to a writable folder",
  ELOCKED: "another program holds its lock. Try again",
};

function writeFailure(file: string, error: unknown): Failure {
  if (error instanceof Failure) return error;
  return new Failure(
    `Cannot write ${file}: ${REMEDIES[codeOf(error) ?? ""] ?? messageOf(error)}. It was left as it is.`,
    { cause: error },
  );
}

/** Where a symlink to a file that does not exist yet points. Any other path is its own target. */
function danglingTarget(file: string): string {
  try {
    return resolve(dirname(file), readlinkSync(file));
  } catch {
    return file;
  }
}

/** Windows refuses while another program, such as a virus scanner or a second pi, has the file open. */
function replace(draft: string, target: string, tries = process.platform === "win32" ? 40 : 1): void {
  try {
    renameSync(draft, target);
  } catch (error) {
    if (tries <= 1 || !/^(EPERM|EBUSY|EACCES)$/.test(codeOf(error) ?? "")) throw error;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
    replace(draft, target, tries - 1);
  }
}

/**
 * Atomic. Keeps the file's mode, and writes through a symlink. The `atomically` package ignores a short write, so on a
 * full disk it puts half a file in place.
 */
export function writeFile(file: string, text: string): void {
  const existing = existsSync(file) ? statSync(file) : undefined;
  const target = existing ? realpathSync(file) : danglingTarget(file);
  const draft = `${target}.${process.pid}.tmp`;
  try {
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(draft, text, { flush: true, mode: existing?.mode });
    if (existing) chmodSync(draft, existing.mode);
    replace(draft, target);
  } catch (error) {
    if (existsSync(draft)) rmSync(draft);
    throw writeFailure(file, error);
  }
}

/** pi needs its folder for locks and sessions, and meets a read-only or full one with a stack trace. */
export function checkWritable(folder: string): void {
  try {
    accessSync(folder, constants.W_OK);
    const { blocks, bavail } = statfsSync(folder);
    if (blocks > 0 && bavail === 0) throw Object.assign(new Error(), { code: "ENOSPC" });
  } catch (error) {
    throw writeFailure(folder, error);
  }
}

/** Holds the lock that pi itself takes on the file. One left by a killed process lapses by pi's own rule, in ten seconds. */
export async function withLock(file: string, work: () => unknown): Promise<void> {
  const { lock } = (await import("proper-lockfile")).default;
  const deadline = Date.now() + 15_000;
  for (;;) {
    try {
      mkdirSync(dirname(file), { recursive: true });
      const release = await lock(file, { realpath: false, onCompromised: () => {} });
      await Promise.resolve()
        .then(work)
        .finally(() => release().catch(() => {}));
      return;
    } catch (error) {
      // The library's own retries would also wait out a read-only disk.
      if (codeOf(error) !== "ELOCKED" || Date.now() > deadline) throw writeFailure(file, error);
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
  }
}

/** Changes only the named keys: comments, order and line endings stay. The caller holds the lock. */
export function applyJsonEdits(file: string, edits: Edit[]): void {
  const { applyEdits, modify, parseTree } = jsonc();
  const before = readText(file) ?? "";
  const formattingOptions = {
    insertSpaces: !/^\t/m.test(before),
    tabSize: 2,
    eol: before.includes("\r\n") ? "\r\n" : "\n",
  };
  const set = (text: string, path: string[], value: unknown): string => {
    const tree = parseJson(file, text);
    const above = path.slice(0, -1);
    const parent = valueAt(tree, above);
    if (value === undefined && valueAt(tree, path) === undefined) return text;
    if (above.length > 0 && !isTree(parent)) return set(text, above, { [path.at(-1) as string]: value });
    if (value !== undefined || Object.keys(parent as Tree).length > 1)
      return applyEdits(text, modify(text, path, value, { formattingOptions }));
    if (above.length > 0) return set(text, above, undefined);
    // `modify` would leave the trailing comma of a file's only key behind.
    const { offset = 0, length = 0 } = parseTree(text)?.children?.[0] ?? {};
    return text.slice(0, offset).trimEnd() + text.slice(offset + length).replace(/^\s*,/, "");
  };
  const after = edits.reduce((text, { path, value }) => set(text, path, value), before);
  parseJson(file, after);
  if (after !== before) writeFile(file, before ? after : `${after}\n`);
}

export function saveJson(file: string, edits: Edit[]): Promise<void> {
  return withLock(file, () => applyJsonEdits(file, edits));
}
