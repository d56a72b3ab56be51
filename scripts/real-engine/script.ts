import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Reply } from "./exchange.ts";

/** A prompt, and the replies that stand in for the model's. */
export interface Step {
  prompt: string;
  replies: Reply[];
}

export function readCall(path: string): Reply {
  return { calls: [{ name: "read", args: { path } }] };
}

/** Real technical prose to fill a window with: pi's manual, cut into pages. */
export function manualPages(count: number, chars: number): string[] {
  const docs = join(Bun.resolveSync("@earendil-works/pi-coding-agent", import.meta.dir), "..", "..", "docs");
  const names = readdirSync(docs).filter((name) => name.endsWith(".md"));
  const text = names
    .sort()
    .map((name) => readFileSync(join(docs, name), "utf8"))
    .join("\n");
  return Array.from({ length: count }, (_, page) => text.slice(page * chars, (page + 1) * chars).toWellFormed());
}
