import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import * as v from "valibot";
import type { Message } from "../context/messages.ts";
import { codeOf, Failure } from "../failure.ts";

const MAX_BYTES = 256 * 2 ** 20;

const Content = v.nullish(
  v.union([
    v.string(),
    v.array(v.looseObject({ type: v.string(), text: v.optional(v.string()), thinking: v.optional(v.string()) })),
  ]),
);
const Line = v.looseObject({
  type: v.string(),
  id: v.optional(v.string()),
  parentId: v.nullish(v.string()),
  timestamp: v.optional(v.union([v.string(), v.number()])),
  message: v.optional(v.looseObject({ role: v.string(), content: Content })),
  content: Content,
  summary: v.optional(v.string()),
});
type Line = v.InferOutput<typeof Line>;

export interface Recorded {
  message: Message;
  /** When it was written, in milliseconds. */
  at: number;
}

export function sessionFiles(paths: string[]): string[] {
  return paths.flatMap((path) => {
    const stat = statSync(path, { throwIfNoEntry: false });
    if (!stat) throw new Failure(`${path} does not exist. Name a pi session file, or a folder of them.`);
    if (!stat.isDirectory()) return [path];
    const names = readdirSync(path, { recursive: true, encoding: "utf8" }).filter((name) =>
      /\.jsonl(\.gz)?$/.test(name),
    );
    if (names.length === 0)
      throw new Failure(`${path} holds no .jsonl or .jsonl.gz file. pi keeps its sessions in ~/.pi/agent/sessions.`);
    return names.sort().map((name) => join(path, name));
  });
}

function readSessionText(file: string): string {
  const tooLarge = new Failure(`${file} is past the limit of 256 MiB for a session. Replay a shorter one.`);
  const stat = statSync(file);
  if (!stat.isFile()) throw new Failure(`${file} is not a regular file. Save the session to a file first.`);
  if (stat.size > MAX_BYTES) throw tooLarge;
  try {
    const bytes = readFileSync(file);
    return new TextDecoder().decode(file.endsWith(".gz") ? gunzipSync(bytes, { maxOutputLength: MAX_BYTES }) : bytes);
  } catch (error) {
    throw codeOf(error) === "ERR_BUFFER_TOO_LARGE"
      ? tooLarge
      : new Failure(`${file} cannot be read or unpacked (${codeOf(error)}). Copy it again.`);
  }
}

/** The messages of the session's last branch, with the history behind its compactions left in. */
export function readRecording(file: string): Recorded[] {
  const lines = readSessionText(file)
    .split("\n")
    .flatMap((text, index): Line[] => {
      if (!text.trim()) return [];
      const parsed = v.safeParse(v.pipe(v.string(), v.parseJson(), Line), text);
      if (parsed.success) return [parsed.output];
      throw new Failure(
        `${file} is damaged at line ${index + 1}: it is not a session entry. Repair or remove that line.`,
      );
    });
  if (!lines.some(({ type }) => type === "session"))
    throw new Failure(`${file} has no session header at line 1, so it is not a pi session.`);

  // The first session format has no ids, and so only one branch.
  const byId = new Map(lines.map((line) => [line.id, line]));
  const branch = new Set<Line>();
  for (
    let line = lines.at(-1);
    line?.id && !branch.has(line);
    line = line.parentId ? byId.get(line.parentId) : undefined
  )
    branch.add(line);
  return (branch.size > 0 ? [...branch].reverse() : lines).flatMap(({ type, message, content, summary, timestamp }) => {
    const isNote = type === "custom_message" || type === "branch_summary";
    const found = isNote ? { role: "custom", content: content ?? summary } : type === "message" && message;
    return found ? [{ message: found as Message, at: new Date(timestamp ?? 0).getTime() }] : [];
  });
}
