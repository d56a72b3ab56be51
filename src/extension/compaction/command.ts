import * as v from "valibot";
import { budgetFor, checkTarget } from "../../config/budget.ts";
import type { Settings } from "../../config/merge.ts";
import type { CompactionChange } from "../../config/relace-block.ts";
import { type Route, type Size, SizeSchema } from "../../config/schema.ts";
import { Failure } from "../../failure.ts";
import { count } from "../../terminal/text.ts";
import { overrideNotice } from "../run.ts";
import { type SlashCommand, type Subcommand, slashCommand, type Voice } from "../voice.ts";
import { idleModeFor, idleSecondsFor, type ModelName } from "./idle.ts";
import { type Entry, readSession } from "./session.ts";

export const COMMAND_NAMES = ["compaction", "compact-relace"];

export interface CommandContext extends Voice {
  model: (ModelName & { contextWindow: number }) | undefined;
  sessionManager: { getBranch(): unknown[] };
  getContextUsage(): { tokens: number | null } | undefined;
}

/** What differs between pi and OMP. */
export interface CommandHost<C> {
  name: string;
  /** What the host's own settings mean for us, if anything. */
  remark(): string | undefined;
  compact(instructions: string | undefined, ctx: C): unknown;
  reset(): void;
  /** Returns the file, and the route that it now names. */
  save(change: CompactionChange): Promise<{ file: string; route: Route }>;
}

/** A bare number up to 100 is a percentage, as it was for relace-compact-pi. */
function parseSize(typed: string): Size {
  const [, digits = "", unit] = /^([\d.,_]+) *(%|k|tokens?)?$/i.exec(typed) ?? [];
  const number = Number(digits.replace(/[,_](?=\d{3}\b)/g, ""));
  const size =
    unit === "%" || (!unit && number <= 100) ? `${number}%` : number * (unit?.toLowerCase() === "k" ? 1000 : 1);
  if (v.is(SizeSchema, size)) return size;
  throw new Failure(
    `"${typed}" is not a size. Give a percentage from 1% to 99%, or tokens above 100, as in 25% or 5000 tokens.`,
  );
}

const sizeText = (size: Size): string => (typeof size === "number" ? `${count(size)} tokens` : size);

function status<C extends CommandContext>(settings: Settings, host: CommandHost<C>, ctx: C): string {
  const { enabled, route, threshold, target, relace } = settings.config.compaction;
  const lines = [
    `Compaction in ${host.name}: ${enabled ? `enabled, route ${route}` : `disabled, so ${host.name} compacts by itself`}`,
    host.remark(),
  ];
  if (route === "relace")
    lines.push(`Relace: ${relace.endpoint}, ${relace.apiKey ? "key set" : "no key, so the digest is used"}`);
  if (ctx.model) {
    const budget = budgetFor(settings, ctx.model.contextWindow);
    const [used, idle] = [ctx.getContextUsage()?.tokens, idleSecondsFor(settings, ctx.model)];
    lines.push(
      `Context: ${used ? count(used) : "not yet counted"} of ${count(budget.window)} tokens`,
      `Threshold: ${sizeText(threshold)} (${count(budget.threshold)}) when a run ends, ${count(budget.limit)} inside a run`,
      `Target: ${sizeText(target)} (${budget.targetIsChosen ? "" : "at most "}${count(budget.target)})`,
      `Idle: ${idle ? `after ${idle} s, ${idleModeFor(settings, ctx.model)}` : "off"}`,
    );
  }
  lines.push(`Compactions in this session: ${readSession(ctx.sessionManager.getBranch() as Entry[]).compactions}`);
  return lines.filter(Boolean).join("\n");
}

export function compactionCommand<C extends CommandContext>(
  name: string,
  settings: Settings,
  host: CommandHost<C>,
): SlashCommand<C> {
  const { config, origins } = settings;
  async function change(values: CompactionChange, done: string, ctx: C): Promise<string> {
    const key = `compaction.${Object.keys(values)[0]}`;
    const proposed = { ...config, compaction: { ...config.compaction, ...values } };
    if (!("enabled" in values)) {
      checkTarget(
        { config: proposed, origins: { ...origins, [key]: { source: `/${name}`, rank: "saved" } } },
        ctx.model?.contextWindow,
      );
    }
    const { file, route } = await host.save(values);
    if (!overrideNotice(settings, "compaction.route")) config.compaction.route = route;
    const overridden = overrideNotice(settings, key);
    if (overridden) return `Saved in ${file}, but ${overridden}`;
    Object.assign(config.compaction, values);
    origins[key] = { source: file, rank: "saved" };
    return `${done} Saved in ${file}.`;
  }
  const size = (key: "target" | "threshold", about: string, values: string[]): Subcommand<C> => ({
    about,
    values: () => values,
    run(typed, ctx) {
      if (!typed) return `The ${key} is ${sizeText(config.compaction[key])}.`;
      const value = parseSize(typed);
      return change({ [key]: value } as CompactionChange, `The ${key} is now ${sizeText(value)}.`, ctx);
    },
  });

  return slashCommand<C>(name, "Compaction: status, route and sizes", {
    status: { about: "The route, the sizes and the idle timer", run: (_, ctx) => status(settings, host, ctx) },
    compact: {
      about: "Compact now; words after it say what to keep",
      run: (words, ctx) => void host.compact(words || undefined, ctx),
    },
    enable: {
      about: "Let strata-pi compact",
      run: (_, ctx) => change({ enabled: true }, "Compaction is enabled.", ctx),
    },
    disable: {
      about: `Leave compaction to ${host.name}`,
      run: (_, ctx) => change({ enabled: false }, `Compaction is disabled, and left to ${host.name}.`, ctx),
    },
    reset: {
      about: "Clear this session's Relace history and counter",
      run() {
        host.reset();
        return "This session's replacement history and counter are reset. The summary's text stays.";
      },
    },
    target: size("target", "Show or set the size after a compaction", ["25%", "33%"]),
    threshold: size("threshold", "Show or set the size that starts one", ["50%", "66%", "80%"]),
  });
}
