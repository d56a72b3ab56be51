import { EventEmitter } from "node:events";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { registerCache } from "./cache/index.ts";
import { registerCatalog } from "./catalog/index.ts";
import { registerCompaction } from "./compaction/index.ts";
import { Prompt } from "./prompt.ts";
import { registerProvider } from "./provider/index.ts";
import type { Run } from "./run.ts";
import type { Signals } from "./signals.ts";
import { say } from "./voice.ts";

export function register(pi: ExtensionAPI, run: Run): void {
  const signals: Signals = new EventEmitter();
  const prompt = new Prompt(pi, run, signals);
  pi.on("session_start", (_event, ctx) => {
    for (const notice of run.notices.splice(0)) say(ctx, notice, "warning");
  });
  const link = registerProvider(pi, run, signals);
  registerCatalog(pi, run, signals, prompt);
  registerCompaction(pi, run, signals, prompt);
  registerCache(pi, link, signals, prompt);
}
