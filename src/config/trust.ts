import { realpathSync } from "node:fs";
import { dirname, isAbsolute, relative } from "node:path";
import { readJson } from "./files.ts";
import { pathsIn } from "./paths.ts";
import type { Tree } from "./tree.ts";

export const TRUST_FLAGS = ["--approve", "-a", "--no-approve", "-na"];

export function lastOf(args: string[], ...flags: string[]): string | undefined {
  return args.slice(0, args.includes("--") ? args.indexOf("--") : undefined).findLast((arg) => flags.includes(arg));
}

/**
 * Whether the user has told pi to trust this folder. pi also trusts, unasked, a folder that holds none of its own
 * resources; that is not enough for a config that can be code. pi's `ProjectTrustStore` is not used because it takes
 * a lock to read, and `--dry-run` and `doctor` write nothing.
 */
export function isTrusted(cwd: string, agentDir: string, piArgs: string[], piSettings: Tree): boolean {
  const flag = lastOf(piArgs, ...TRUST_FLAGS);
  if (flag) return flag === "--approve" || flag === "-a";
  const decisions = readJson(pathsIn(agentDir).trust) ?? {};
  for (let folder = realpathSync(cwd); ; folder = dirname(folder)) {
    // `relative` compares as pi does: on Windows, without case.
    const decision = Object.entries(decisions).find(
      ([key, value]) => typeof value === "boolean" && isAbsolute(key) && relative(key, folder) === "",
    );
    if (decision) return decision[1] === true;
    if (folder === dirname(folder)) return piSettings.defaultProjectTrust === "always";
  }
}
