import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { register } from "./index.ts";
import { LAUNCHED, RUN_VARIABLE, type Run } from "./run.ts";

/** The entry of the generated extension. */
export default function launched(pi: ExtensionAPI): void {
  const kept = globalThis as { [LAUNCHED]?: Run };
  const handed = process.env[RUN_VARIABLE];
  if (handed) kept[LAUNCHED] = JSON.parse(handed);
  // It can hold keys, and the model's shell commands inherit the environment.
  delete process.env[RUN_VARIABLE];
  const run = kept[LAUNCHED];
  if (!run) throw new Error("This file is generated for one launch. Start it with `strata-pi launch`.");
  if (run.child) process.argv[1] = run.child.script;
  if (run.child?.runtime) process.execPath = run.child.runtime;
  register(pi, run);
}
