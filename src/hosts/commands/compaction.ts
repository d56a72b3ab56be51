import * as v from "valibot";
import type { Settings } from "../../config/merge.ts";
import type { CompactionChange } from "../../config/relace-block.ts";
import { type Route, SizeSchema, type SizeSetting } from "../../config/schema.ts";
import { checkTarget } from "../../config/sizes.ts";
import type { Conversation, Environment } from "../../context/conversation.ts";
import { idlePolicy, type ModelName } from "../../context/idle.ts";
import { Failure } from "../../failure.ts";
import { count } from "../../terminal/text.ts";
import type { Notifier } from "../notify.ts";
import type { Runtime } from "../runtime.ts";
import { type SlashCommand, type Subcommand, slashCommand } from "./slash-command.ts";

export const COMMAND_NAMES = ["compaction", "compact-relace"];

export interface CommandContext extends Notifier {
  model: (ModelName & { contextWindow: number }) | undefined;
}

/** What differs between pi and OMP. */
export interface CommandHost<C> {
  name: string;
  /** What the host's own settings mean for us, if anything. */
  remark(): string | undefined;
  conversation(ctx: C): Conversation;
  environment(ctx: C): Environment | undefined;
  compact(instructions: string | undefined, ctx: C): unknown;
  reset(): void;
  /** Returns the file, and the route that it now names. */
  save(change: CompactionChange): Promise<{ file: string; route: Route }>;
}

/** A bare number up to 100 is a percentage, as it was for relace-compact-pi. */
function parseSize(typed: string): SizeSetting {
  const [, digits = "", unit] = /^([\d.,_]+) *(%|k|tokens?)?$/i.exec(typed) ?? [];
  const number = Number(digits.replace(/[,_](?=\d{3}\b)/g, ""));
  const size =
    unit === "%" || (!unit && number <= 100) ? `${number}%` : number * (unit?.toLowerCase() === "k" ? 1000 : 1);
  if (v.is(SizeSchema, size)) return size;
  throw new Failure(
    `"${typed}" is not a size. Give a percentage from 1% to 99%, or tokens above 100, as in 25% or 5000 tokens.`,
  );
}

const sizeText = (size: SizeSetting): string => (typeof size === "number" ? `${count(size)} tokens` : size);

function status<C extends CommandContext>(settings: Settings, host: CommandHost<C>, ctx: C): string {
  const { enabled, route, threshold, target, relace } = settings.config.compaction;
  const lines = [
    `Compaction in ${host.name}: ${enabled ? `enabled, route ${route}` : `disabled, so ${host.name} compacts by itself`}`,
    host.remark(),
  ];
  if (route === "relace")
    lines.push(`Relace: ${relace.endpoint}, ${relace.apiKey ? "key set" : "no key, so the digest is used"}`);
  const conversation = host.conversation(ctx);
  const environment = host.environment(ctx);
  if (ctx.model && environment) {
    const { size, budget } = conversation.assess(environment);
    const idle = idlePolicy(settings, ctx.model, Boolean(environment.speeds));
    const idleText = `after ${idle.seconds} s, ${idle.mode}${idle.trigger === "runEnd" ? ", only above the threshold" : ""}`;
    lines.push(
      `Context: ${count(size.tokens)} of ${count(budget.window)} tokens`,
      `Threshold: ${sizeText(threshold)} (${count(budget.threshold)}) when a run ends, ${count(budget.limit)} inside a run`,
      `Target: ${sizeText(target)} (${budget.targetIsChosen ? "" : "usually at most "}${count(budget.target)})`,
      `Idle: ${idle.seconds ? idleText : "off"}`,
    );
  }
  lines.push(`Compactions in this session: ${conversation.history.compactions}`);
  return lines.filter(Boolean).join("\n");
}

export function compactionCommand<C extends CommandContext>(
  name: string,
  runtime: Runtime,
  host: CommandHost<C>,
): SlashCommand<C> {
  async function change(values: CompactionChange, done: string, ctx: C): Promise<string> {
    const { config, origins } = runtime.settings;
    const key = `compaction.${Object.keys(values)[0]}`;
    const proposed = { ...config, compaction: { ...config.compaction, ...values } };
    if (!("enabled" in values)) {
      checkTarget(
        { config: proposed, origins: { ...origins, [key]: { source: `/${name}`, rank: "saved" } } },
        ctx.model?.contextWindow,
      );
    }
    const { file, route } = await host.save(values);
    if (!runtime.overrideNotice("compaction.route")) runtime.change("compaction", { route });
    const overridden = runtime.overrideNotice(key);
    if (overridden) return `Saved in ${file}, but ${overridden}`;
    runtime.change("compaction", values, { [key]: { source: file, rank: "saved" } });
    return `${done} Saved in ${file}.`;
  }
  const size = (key: "target" | "threshold", about: string, values: string[]): Subcommand<C> => ({
    about,
    values: () => values,
    run(typed, ctx) {
      if (!typed) return `The ${key} is ${sizeText(runtime.config.compaction[key])}.`;
      const value = parseSize(typed);
      return change({ [key]: value } as CompactionChange, `The ${key} is now ${sizeText(value)}.`, ctx);
    },
  });

  return slashCommand<C>(name, "Compaction: status, route and sizes", {
    status: { about: "The route, the sizes and the idle timer", run: (_, ctx) => status(runtime.settings, host, ctx) },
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
