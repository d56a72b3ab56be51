import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export interface Sandbox extends Disposable {
  folder: string;
  /** Points pi at the folder, and carries none of the user's Strata or Relace settings. */
  env: NodeJS.ProcessEnv;
}

/** A throwaway agent folder, for a pi that must leave the user's own files alone. */
export function createSandbox(): Sandbox {
  const folder = mkdtempSync(join(tmpdir(), "strata-pi-"));
  const kept = Object.entries(process.env).filter(
    ([name]) => !/^(STRATA_(?!PI_NODE)|RELACE_|PI_|USERPROFILE$)/i.test(name),
  );
  const remove = (): void => {
    try {
      rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    } catch {
      // Windows may hold the folder for a while after a program has left it. It is among the temporary files.
    }
  };
  process.once("exit", remove);
  return {
    folder,
    env: {
      ...Object.fromEntries(kept),
      HOME: folder,
      USERPROFILE: folder,
      PI_CODING_AGENT_DIR: folder,
      PI_OFFLINE: "1",
    },
    [Symbol.dispose]() {
      process.off("exit", remove);
      remove();
    },
  };
}
