import * as v from "valibot";
import { DEFAULT_BASE_URL, parseAddress, toBaseUrl } from "../server/address.ts";
import { EFFORTS } from "../server/wire.ts";

// Each message says what is allowed: it completes "<key> must be …".

export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh"] as const;
export type ThinkingLevel = (typeof THINKING_LEVELS)[number];
const ROUTES = ["local", "model", "relace", "pi"] as const;
export type Route = (typeof ROUTES)[number];
export const RELACE_ENDPOINT = "https://models.relace.ai/v1/code/compact";

const flag = v.boolean("true or false");
const text = v.pipe(v.string("text"), v.nonEmpty("text that is not empty"));
const names = v.array(text, "a list of names");
const oneOf = <const T extends readonly string[]>(options: T) => v.picklist(options, `one of ${options.join(", ")}`);

function whole(min: number, max?: number, allowed = `a whole number from ${min} ${max ? `to ${max}` : "up"}`) {
  return v.pipe(v.number(allowed), v.integer(allowed), v.minValue(min, allowed), v.maxValue(max ?? 2 ** 31, allowed));
}

const section = <const T extends v.ObjectEntries>(entries: T) => v.object(entries, "a section of keys and values");
const byLevel = <const T extends v.GenericSchema>(value: T) =>
  section(v.entriesFromList(THINKING_LEVELS, v.optional(value)));

/** An optional key with its default and the line that editors show for it. */
const key = <const T extends v.GenericSchema, const D extends v.Default<T, undefined>>(
  about: string,
  schema: T,
  fallback: D,
) => v.optional(v.pipe(schema, v.description(about)) as unknown as T, fallback);

function address(normalize: (typed: string) => string | undefined, example: string) {
  const allowed = `an http or https address with no user or password in it, such as ${example}`;
  return v.pipe(
    v.string(allowed),
    v.check((typed) => normalize(typed) !== undefined, allowed),
    v.transform((typed) => normalize(typed) as string),
  );
}

const SECRET = "text in printable ASCII";
const secret = v.pipe(v.string(SECRET), v.trim(), v.regex(/^[ -~]*$/, SECRET));

const SIZE = 'a percentage from "1%" to "99%", or a number of tokens above 100';
export const SizeSchema = v.union(
  [v.pipe(v.string(), v.regex(/^[1-9]\d?(\.\d+)? ?%$/, SIZE)), whole(101, undefined, SIZE)],
  SIZE,
);
export type SizeSetting = v.InferOutput<typeof SizeSchema>;

export const WindowSchema = whole(1024);
export const PrioritySchema = whole(-20, 19);
const SECONDS = "a number of seconds from 0 (off) to 2,000,000";
const idleSeconds = v.pipe(v.number(SECONDS), v.minValue(0, SECONDS), v.maxValue(2_000_000, SECONDS));

const strata = section({
  baseUrl: key(
    "The server's address; looked for on this machine when absent",
    address(toBaseUrl, DEFAULT_BASE_URL),
    DEFAULT_BASE_URL,
  ),
  apiKey: key("The server's key; STRATA_API_KEY keeps it out of files", secret, undefined),
  model: key("A model id, variant or alias; the loaded one when absent", text, undefined),
  contextWindow: key("The window in tokens, for a server that does not state it", WindowSchema, undefined),
  warm: key("Have the server read the next prompt while you type", flag, true),
  maxTokens: key("Cap on thinking plus answer", whole(1), 32768),
  reasoning: key("pi's thinking levels as Strata's efforts", byLevel(oneOf(EFFORTS)), {}),
  reasoningBudgetTokens: key("Hard thinking cap per level; replaces the default map", byLevel(whole(0)), {
    minimal: 1024,
  }),
  summaries: key(
    "How pi's own summary requests are sent",
    section({ oneShot: v.optional(flag, true), reasoning: v.optional(oneOf([...EFFORTS, "inherit"]), "low") }),
    {},
  ),
  sideCalls: key("How other extensions' requests are sent", section({ oneShot: v.optional(flag, true) }), {}),
  prefix: key("Pin the system prompt in Strata's cache", oneOf(["off", "system"]), "off"),
  priority: key("Turn priority on the fork, lower first", PrioritySchema, undefined),
  switchOnSelect: key("Load a variant as soon as it is picked", flag, true),
  session: key("Send pi's session id to the fork's scheduler", flag, true),
  yieldTools: key("Slow tools for which the fork does not hold the turn", names, ["subagent"]),
});

const compaction = section({
  enabled: key("False leaves compaction to pi", flag, true),
  route: key("What writes the summary", oneOf(ROUTES), "local"),
  threshold: key("Compact above this size when a run ends", SizeSchema, "66%"),
  target: key("The prompt's size after a compaction", SizeSchema, "33%"),
  limitOutput: key("Shorten long tool output for the model, as it arrives", flag, true),
  idle: key(
    "Compaction after a pause",
    section({
      timeoutSeconds: v.optional(idleSeconds, 600),
      mode: v.optional(oneOf(["beforeNextTurn", "backgroundAuto"]), "beforeNextTurn"),
      modelOverrides: v.optional(v.record(text, idleSeconds, "a map from model globs to seconds"), {}),
    }),
    {},
  ),
  relace: key(
    "Used only on the relace route",
    section({
      apiKey: v.optional(secret),
      endpoint: v.optional(
        address(
          (typed) => parseAddress(typed.includes("://") ? typed : `https://${typed.trim()}`)?.href,
          RELACE_ENDPOINT,
        ),
        RELACE_ENDPOINT,
      ),
    }),
    {},
  ),
});

const catalog = section({
  enabled: key("False shows the model every tool and skill", flag, true),
  activation: key("When a hidden tool gets declared", oneOf(["auto", "always", "never"]), "auto"),
  enableDynamicActivation: key("False means activation: never", flag, true),
  alwaysActiveTools: key("Tools that are never hidden; * is a wildcard", names, [
    "read",
    "bash",
    "powershell",
    "edit",
    "write",
  ]),
  prunePromptSkills: key("Move skills from the system prompt to the catalog", flag, true),
  topKTools: key("Most tools in a search result", whole(0, 50), 5),
  topKSkills: key("Most skills in a search result", whole(0, 50), 3),
});

const pi = section({
  command: key("Your own pi; the bundled one when absent", text, undefined),
  args: key("Arguments for every launch", v.array(v.string("text"), "a list of arguments"), []),
});

export const ConfigSchema = section({
  $schema: v.optional(text),
  extends: key(
    "Local config files that this one builds on",
    v.union([text, names], "a path or a list of paths"),
    undefined,
  ),
  strata: v.optional(strata, {}),
  compaction: v.optional(compaction, {}),
  catalog: v.optional(catalog, {}),
  pi: v.optional(pi, {}),
});

/** What a user writes: every key is optional. */
export type UserConfig = v.InferInput<typeof ConfigSchema>;
/** The effective config, with defaults filled in. */
export type Config = v.InferOutput<typeof ConfigSchema>;
