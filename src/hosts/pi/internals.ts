import { join } from "node:path";
import type { Skill } from "../../catalog/skills.ts";
import { type ChatRequest, textOf } from "../../server/wire.ts";

/**
 * All that we rely on in pi beyond its documented API: its wording, its private files and its defaults.
 * test/hosts/internals.test.ts checks each against the bundled pi. Nothing here imports pi, so the launcher can use it.
 */

export const PI_PACKAGE = "@earendil-works/pi-coding-agent";
/** From the package's main file. */
export const PI_ENTRY = "../bundle/cli.js";
export const BUILTIN_EXTENSIONS = ["llama.cpp", "codemode", "tool-search", "mcp"];
/** pi takes these only as its first argument, and they need no model. */
export const PI_COMMANDS = ["install", "remove", "uninstall", "update", "list", "config", "auth", "mcp"];
/** pi creates these, empty, whenever it starts. */
export const PI_EMPTY_STORES = ["auth.json", "models-store.json"];
export const PI_DEFAULTS = { reserveTokens: 16_384, keepRecentTokens: 20_000, charsPerToken: 4 };
/** pi offers extensions its Chat Completions client only inside a provider. This one adds nothing to it. */
export const PLAIN_COMPLETIONS_PROVIDER = "groq";

/** The sections of the system prompt that pi writes itself. */
export const PI_SECTIONS = new Set([
  "preamble",
  "tools",
  "rules",
  "docs",
  "addendum",
  "project_context",
  "skills",
  "model",
  "cwd",
]);

/** pi retries a failed request when the error has one of its words for a passing fault, as these do. */
export const RETRIED = {
  brokenReply: "Strata server error: the reply broke off.",
  emptyReply: "Strata returned an empty response",
};

export function sessionFolderOf(agentDir: string, cwd: string): string {
  return join(agentDir, "sessions", `--${cwd.replace(/^[/\\]/, "").replace(/[/\\:]/g, "-")}--`);
}

/** OMP's summary requests start the same way. */
export function isSummaryRequest({ messages }: ChatRequest): boolean {
  return /^You are a context summarization assistant/.test(textOf(messages[0]?.content));
}

export function isValidationError(text: string): boolean {
  return text.startsWith("Validation failed");
}

const SKILLS = /\n\n<skills>\n(?:(?!<skills>)[\s\S])*?<\/available_skills>\n<\/skills>(?=\n\n<(?:model|cwd)>)/;
const SKILL =
  /<skill>\s*<name>(.*?)<\/name>\s*<description>(.*?)<\/description>\s*<location>(.*?)<\/location>\s*<\/skill>/gs;
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };
const decode = (text = ""): string => text.replace(/&(\w+);/g, (entity, name: string) => ENTITIES[name] ?? entity);

/**
 * The skills that pi would show the model. Between runs pi tells them only through its system prompt, which has the
 * merit of leaving out each skill that is hidden from the model.
 */
export function skillsIn(systemPrompt: string): Skill[] {
  return [...(SKILLS.exec(systemPrompt)?.[0] ?? "").matchAll(SKILL)].map(([listing, name, description, file]) => ({
    name: decode(name),
    description: decode(description),
    file: decode(file),
    listing,
  }));
}

export function withoutSkills(systemPrompt: string): string {
  return systemPrompt.replace(SKILLS, "");
}

/** AGENTS.md and its like. */
export function contextFilesIn(systemPrompt: string): { path: string; text: string }[] {
  const files = systemPrompt.matchAll(/<project_instructions path="([^"]*)">\n([\s\S]*?)\n<\/project_instructions>/g);
  return [...files].map(([, path = "", text = ""]) => ({ path, text }));
}

/** As it exits, pi says how to resume with `pi`, which a user of the launcher may not have. */
export function renameInResumeLine(stdout: NodeJS.WriteStream, command: string): void {
  const write = stdout.write.bind(stdout) as (...args: unknown[]) => boolean;
  stdout.write = (text: unknown, ...rest: unknown[]) =>
    write(
      typeof text === "string" ? text.replace(/(?<=To resume this session:\S*\n)pi(?= )/, () => command) : text,
      ...rest,
    );
}

interface ContextUsage {
  tokens: number | null;
  contextWindow: number;
  percent: number | null;
}
type UsageSource = { getContextUsage(): ContextUsage | undefined };
const COUNTERS = Symbol.for("strata-pi.counters");

/**
 * After a compaction pi shows `?` for the context's size until the next reply, and has no hook for it. This wraps the
 * method that its footer asks, and fills in only that gap. `prototype` is `AgentSession`'s.
 */
export function supplyUnknownUsage(
  prototype: UsageSource,
  sessionManager: object,
  count: () => number | undefined,
): void {
  const patched = prototype as UsageSource & { [COUNTERS]?: WeakMap<object, typeof count> };
  if (!patched[COUNTERS]) {
    const original = prototype.getContextUsage;
    patched[COUNTERS] = new WeakMap();
    prototype.getContextUsage = function (this: UsageSource & { sessionManager: object }) {
      const usage = original.call(this);
      const tokens = usage?.tokens === null ? patched[COUNTERS]?.get(this.sessionManager)?.() : undefined;
      return usage && tokens ? { ...usage, tokens, percent: (100 * tokens) / usage.contextWindow } : usage;
    };
  }
  patched[COUNTERS].set(sessionManager, count);
}
