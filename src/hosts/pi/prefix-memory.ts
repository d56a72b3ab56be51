import { createHash } from "node:crypto";
import { join } from "node:path";
import type { Tool } from "@earendil-works/pi-ai";
import { readJson } from "../../config/files.ts";
import { pathsIn } from "../../config/paths.ts";
import { writeFile } from "../../config/save.ts";

/** What stands in front of the conversation. */
export interface Prefix {
  systemPrompt: string;
  tools: Tool[];
}

/** For each part of a prefix: a hash of what we foresaw, and what was really sent, with other extensions' changes. */
export type Correction = { [Part in keyof Prefix]?: { foreseen: string; actual: Prefix[Part] } };

export function fingerprint(part: Prefix[keyof Prefix]): string {
  const plain =
    typeof part === "string"
      ? part
      : JSON.stringify(
          part.map(({ name, description, parameters }) => JSON.stringify([name, description, parameters])).sort(),
        );
  return createHash("sha256").update(plain).digest("hex").slice(0, 32);
}

/** Only the parts that were foreseen wrongly. */
export function correctionFrom(foreseen: Prefix, actual: Prefix): Correction {
  const parts = (["systemPrompt", "tools"] as const).map(
    (part) => [part, { foreseen: fingerprint(foreseen[part]), actual: actual[part] }] as const,
  );
  return Object.fromEntries(parts.filter(([, part]) => part.foreseen !== fingerprint(part.actual)));
}

/** The parts that the correction covers. */
export function corrections({ systemPrompt, tools }: Correction, foreseen: Prefix): Partial<Prefix> {
  return {
    ...(systemPrompt?.foreseen === fingerprint(foreseen.systemPrompt) && { systemPrompt: systemPrompt.actual }),
    ...(tools?.foreseen === fingerprint(foreseen.tools) && { tools: tools.actual }),
  };
}

/**
 * How a project's first turn differed from what could be seen at start-up: MCP servers connect later, and extensions
 * add their text only as a run starts. It is a cache, so a failure to read or write it costs one warm-up.
 */
export function prefixMemory(
  agentDir: string,
  cwd: string,
): { known: Correction; learn(correction: Correction, foreseen: Prefix): void } {
  const file = join(pathsIn(agentDir).own, "heads", `${fingerprint(cwd)}.json`);
  let known: Correction = {};
  try {
    const { version, lesson } = readJson(file) ?? {};
    if (version === 1) known = lesson as Correction;
  } catch {}
  return {
    known,
    learn(correction, foreseen) {
      const untested = Object.entries(known).filter(([part]) => !(part in corrections(known, foreseen)));
      const merged = { ...Object.fromEntries(untested), ...correction };
      try {
        if (JSON.stringify(merged) !== JSON.stringify(known))
          writeFile(file, JSON.stringify({ version: 1, lesson: merged }));
      } catch {}
    },
  };
}
