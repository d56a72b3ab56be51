import type {
  ExtensionAPI,
  ExtensionCommandContext,
  ExtensionContext,
  ToolLoadout,
  ToolLoadoutChanges,
} from "@earendil-works/pi-coding-agent";
import { CHARS_PER_TOKEN } from "../../server/speed.ts";
import type { Head } from "../head-memory.ts";
import type { Prompt } from "../prompt.ts";
import type { Run } from "../run.ts";
import type { Signals } from "../signals.ts";
import { say } from "../voice.ts";
import { activationOf, promotedOn } from "./activation.ts";
import { type Arrangement, arrange } from "./arrangement.ts";
import { registerCalls } from "./calls.ts";
import { type CatalogHost, COMMAND_NAMES, catalogCommand } from "./command.ts";
import { declarationTokens, GATEWAY, isSecondary, listNames, SEARCH } from "./layout.ts";
import { Shelf } from "./shelf.ts";
import { skillsIn, withoutSkills } from "./skills.ts";
import { searchTool, skillTool } from "./tools.ts";

export function registerCatalog(pi: ExtensionAPI, run: Run, signals: Signals, prompt: Prompt): void {
  const { catalog: config } = run.config;
  const shelf = new Shelf();
  let session: ExtensionContext | undefined;
  let current: Arrangement | undefined;
  let sent: Arrangement | undefined;
  let lastActive = "";
  let promoted: Set<string> | undefined;
  /** The hidden tools whose names the model has been given. */
  let announced = new Set<string>();

  /** pi calls this before every turn, and whenever its tools change. */
  function prepareLoadout({ declared, callable }: ToolLoadout): ToolLoadoutChanges {
    const active = new Set(declared.map(({ name }) => name));
    if ([...active].join() !== lastActive) signals.emit("retooled");
    lastActive = [...active].join();
    shelf.tools = callable.filter((tool) => isSecondary(tool, config));
    if (session)
      promoted ??= promotedOn(
        session.sessionManager.getBranch(),
        shelf.tools,
        config,
        session.model?.contextWindow ?? 0,
      );
    const reachable = shelf.tools.filter(({ name }) => active.has(name));
    current = arrange({ active, reachable, skills: shelf.skills, promoted: promoted ?? new Set() }, config, sent);
    return { hiddenDeclarations: current.undeclared, descriptions: { [SEARCH]: current.description } };
  }

  function rearrange(systemPrompt: string): void {
    shelf.skills = skillsIn(systemPrompt);
    // It stays unset if the user has turned the search tool off, and then nothing is hidden.
    current = undefined;
    pi.setActiveTools(pi.getActiveTools());
  }

  function shape({ systemPrompt, tools }: Head): Head {
    const { pruned = [], undeclared = [], description = "" } = current ?? {};
    const hidden = new Set(undeclared);
    return {
      systemPrompt: pruned.length > 0 ? withoutSkills(systemPrompt) : systemPrompt,
      tools: tools
        .filter(({ name }) => !hidden.has(name))
        .map((tool) => (tool.name === SEARCH ? { ...tool, description } : tool)),
    };
  }

  const startAfresh = (): void => {
    [sent, promoted] = [undefined, undefined];
  };
  const host: CatalogHost<ExtensionCommandContext> = {
    survey(ctx) {
      if (ctx.isIdle()) rearrange(ctx.getSystemPrompt());
      const active = new Set(pi.getActiveTools());
      const { tools } = shape({ systemPrompt: "", tools: pi.getAllTools().filter(({ name }) => active.has(name)) });
      const gatewayTokens = declarationTokens(tools.filter(({ name }) => GATEWAY.includes(name)));
      return { layout: current ?? { hidden: [], pruned: [] }, declared: tools.length, gatewayTokens };
    },
    relist: startAfresh,
    reload(ctx) {
      say(ctx, "Reloading tools and skills.");
      return ctx.reload();
    },
  };
  for (const name of COMMAND_NAMES) pi.registerCommand(name, catalogCommand(name, config, shelf, host));
  if (!config.enabled) return;

  const declareAtOnce = (names: string[]): void => {
    if (activationOf(config) === "always") promoted = new Set([...(promoted ?? []), ...names]);
  };
  pi.registerTool({ ...searchTool(shelf, config, declareAtOnce), prepareLoadout });
  pi.registerTool(skillTool(shelf));
  registerCalls(pi, shelf, () => current?.isOn ?? false);
  prompt.add({
    refresh: (ctx) => rearrange(ctx.getSystemPrompt()),
    head: shape,
    growth({ sessionManager, model }) {
      const next = promotedOn(
        [...sessionManager.getBranch(), { type: "compaction" }],
        shelf.tools,
        config,
        model?.contextWindow ?? 0,
      );
      return declarationTokens(current?.hidden.filter(({ name }) => next.has(name)) ?? []) * CHARS_PER_TOKEN;
    },
  });

  pi.on("session_start", (_event, ctx) => {
    session = ctx;
  });
  pi.on("session_shutdown", () => {
    session = undefined;
  });
  pi.on("session_tree", () => {
    promoted = undefined;
  });
  signals.on("compacted", startAfresh);
  pi.on("context", () => {
    if (!sent?.isOn) announced = new Set(current?.hidden.map(({ name }) => name));
    sent = current;
  });
  pi.on("before_agent_start", (event) => {
    const options = event.systemPromptOptions;
    // An earlier extension may have taken skills away for this run.
    if (options.skills.filter((skill) => !skill.disableModelInvocation).length !== shelf.skills.length)
      rearrange(event.systemPrompt);
    if (current?.pruned.length) options.skills = [];

    // The listing is frozen, so tools that connected late are named at the prompt's end.
    const late = sent?.isOn
      ? (current?.hidden.filter(({ name }) => !announced.has(name)) ?? []).map(({ name }) => name)
      : [];
    for (const name of late) announced.add(name);
    if (late.length === 0) return undefined;
    return {
      message: {
        customType: "strata-pi.tools",
        content: `New tools for ${SEARCH}: ${listNames(late)}`,
        display: false,
      },
    };
  });
}
