import { activationOf } from "../../catalog/activation.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import { type Layout, tokensOf } from "../../catalog/layout.ts";
import { Failure } from "../../failure.ts";
import { count } from "../../terminal/text.ts";
import type { Notifier } from "../notify.ts";
import type { Runtime } from "../runtime.ts";
import { type SlashCommand, slashCommand } from "./slash-command.ts";

export const COMMAND_NAMES = ["catalog", "ratel"];
export const COMMAND_ABOUT = "The tool and skill catalog: status and search";

export interface CatalogHost<C> {
  /** Brings the catalog up to date, and says what the next request leaves out and what the gateway adds to it. */
  survey(ctx: C): { layout: Layout; declared: number; gatewayTokens: number };
  /** The user has changed what is hidden, so the listing may change at once. */
  relist(): void;
  reload(ctx: C): Promise<void>;
}

export function catalogCommand<C extends Notifier>(
  name: string,
  runtime: Runtime,
  catalog: Catalog,
  host: CatalogHost<C>,
): SlashCommand<C> {
  const { catalog: config } = runtime.config;
  return slashCommand<C>(name, COMMAND_ABOUT, {
    status: {
      about: "What is hidden, and the tokens that saves",
      run(_, ctx) {
        if (!config.enabled)
          return "The catalog is off (catalog.enabled is false), so the model sees every tool and skill.";
        const { layout, declared, gatewayTokens } = host.survey(ctx);
        const hiddenTokens = tokensOf(layout);
        return [
          `Catalog: ${layout.hidden.length} tools and ${layout.pruned.length} of ${catalog.skills.length} skills hidden; ${declared} tools declared.`,
          `Searchable: ${catalog.tools.length} tools and ${catalog.skills.length} skills.`,
          hiddenTokens > 0
            ? `Saved on every request: about ${count(hiddenTokens - gatewayTokens)} tokens (${count(hiddenTokens)} hidden, less ${count(gatewayTokens)} for the gateway).`
            : "Nothing is hidden: there is too little for that to save time.",
          `Activation: ${activationOf(config)}. Pinned: ${config.alwaysActiveTools.join(", ") || "none"}.`,
        ].join("\n");
      },
    },
    search: {
      about: "Search as the model would",
      run(query, ctx) {
        if (!query) throw new Failure(`Say what to look for: /${name} search open a pull request`);
        host.survey(ctx);
        return catalog.search({ query }, config).text;
      },
    },
    reload: { about: "Read tools and skills again", run: async (_, ctx) => void (await host.reload(ctx)) },
    toggle: {
      about: "Put skills back in the prompt, or take them out",
      run() {
        const prunePromptSkills = !runtime.config.catalog.prunePromptSkills;
        runtime.change("catalog", { prunePromptSkills });
        host.relist();
        return `Skill pruning is ${prunePromptSkills ? "on" : "off"} for this session. The next turn reads the prompt again.`;
      },
    },
  });
}
