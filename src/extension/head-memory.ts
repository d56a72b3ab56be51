import { createHash } from "node:crypto";
import { join } from "node:path";
import type { Tool } from "@earendil-works/pi-ai";
import { readJson } from "../config/files.ts";
import { pathsIn } from "../config/paths.ts";
import { writeFile } from "../config/save.ts";

/** What stands in front of the conversation. */
export interface Head {
  systemPrompt: string;
  tools: Tool[];
}

/** For each part of a head: a hash of what we foresaw, and what was really sent, with other extensions' changes. */
export type Lesson = { [Part in keyof Head]?: { foreseen: string; actual: Head[Part] } };

export function fingerprint(part: Head[keyof Head]): string {
  const plain =
    typeof part === "string"
      ? part
      : JSON.stringify(
          part.map(({ name, description, parameters }) => JSON.stringify([name, description, parameters])).sort(),
        );
  return createHash("sha256").update(plain).digest("hex").slice(0, 32);
}

/** Only the parts that were foreseen wrongly. */
export function lessonFrom(foreseen: Head, actual: Head): Lesson {
  const parts = (["systemPrompt", "tools"] as const).map(
    (part) => [part, { foreseen: fingerprint(foreseen[part]), actual: actual[part] }] as const,
  );
  return Object.fromEntries(parts.filter(([, part]) => part.foreseen !== fingerprint(part.actual)));
}

/** The parts that the lesson corrects. */
export function corrections({ systemPrompt, tools }: Lesson, foreseen: Head): Partial<Head> {
  return {
    ...(systemPrompt?.foreseen === fingerprint(foreseen.systemPrompt) && { systemPrompt: systemPrompt.actual }),
    ...(tools?.foreseen === fingerprint(foreseen.tools) && { tools: tools.actual }),
  };
}

/**
 * How a project's first turn differed from what could be seen at start-up: MCP servers connect later, and extensions
 * add their text only as a run starts. It is a cache, so a failure to read or write it costs one warm-up.
 */
export function headMemory(
  agentDir: string,
  cwd: string,
): { known: Lesson; learn(lesson: Lesson, foreseen: Head): void } {
  const file = join(pathsIn(agentDir).own, "heads", `${fingerprint(cwd)}.json`);
  let known: Lesson = {};
  try {
    const { version, lesson } = readJson(file) ?? {};
    if (version === 1) known = lesson as Lesson;
  } catch {}
  return {
    known,
    learn(lesson, foreseen) {
      const untested = Object.entries(known).filter(([part]) => !(part in corrections(known, foreseen)));
      const merged = { ...Object.fromEntries(untested), ...lesson };
      try {
        if (JSON.stringify(merged) !== JSON.stringify(known))
          writeFile(file, JSON.stringify({ version: 1, lesson: merged }));
      } catch {}
    },
  };
}
