import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { expandHome } from "../config/paths.ts";
import type { Workspace } from "../context/digest/file-views.ts";

const MAX_BYTES = 4 * 2 ** 20;

/** The project's files, for checking that text which the digest calls current still is. */
export function workspaceAt(cwd: string): Workspace {
  return {
    cwd,
    read(path) {
      try {
        const file = resolve(cwd, expandHome(path));
        const stat = statSync(file);
        return stat.isFile() && stat.size <= MAX_BYTES ? readFileSync(file, "utf8") : undefined;
      } catch {
        // The tools may work on another machine. The session's own record of changes then decides.
        return undefined;
      }
    },
  };
}
