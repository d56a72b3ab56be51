import type {
  BeforeAgentStartEvent,
  ExtensionContext,
  ToolLoadout,
  ToolLoadoutChanges,
} from "@earendil-works/pi-coding-agent";
import { promotedOn } from "../../../catalog/activation.ts";
import { HidingState } from "../../../catalog/arrangement.ts";
import { Catalog } from "../../../catalog/catalog.ts";
import { isSecondary, SEARCH } from "../../../catalog/layout.ts";
import { estimateTools } from "../../../context/meter.ts";
import { skillsIn, withoutSkills } from "../internals.ts";
import type { Prefix } from "../prefix-memory.ts";
import type { PrefixShaper } from "../prompt.ts";
import type { PiSession } from "../session.ts";

/** Keeps the catalog in step with pi's tools and skills, and tells pi what to leave out of requests. */
export class Loadout implements PrefixShaper {
  readonly catalog = new Catalog();
  readonly state = new HidingState();
  readonly #session: PiSession;
  #activeNames = "";

  constructor(session: PiSession) {
    this.#session = session;
  }

  #promoted(ctx: ExtensionContext, afterCompaction: boolean): Set<string> {
    const { history } = this.#session.current(ctx);
    const compacted = afterCompaction ? history.items.length : history.itemsAtCompaction;
    return promotedOn(
      history.items,
      compacted,
      this.catalog.tools,
      this.#session.runtime.config.catalog,
      ctx.model?.contextWindow ?? 0,
    );
  }

  /** pi calls this before every turn, and whenever its tools change. */
  prepare({ declared, callable }: ToolLoadout): ToolLoadoutChanges {
    const { ctx, runtime, events } = this.#session;
    const { catalog, state } = this;
    const active = new Set(declared.map(({ name }) => name));
    const activeNames = [...active].join();
    if (activeNames !== this.#activeNames) events.emit("retooled");
    this.#activeNames = activeNames;
    catalog.tools = callable.filter((tool) => isSecondary(tool, runtime.config.catalog));
    if (ctx) state.promoted ??= this.#promoted(ctx, false);
    const reachable = catalog.tools.filter(({ name }) => active.has(name));
    const { undeclared, description } = state.arrange(
      { active, reachable, skills: catalog.skills },
      runtime.config.catalog,
    );
    return { hiddenDeclarations: undeclared, descriptions: { [SEARCH]: description } };
  }

  #rearrange(systemPrompt: string): void {
    const { pi } = this.#session;
    this.catalog.skills = skillsIn(systemPrompt);
    // It stays unset if the user has turned the search tool off, and then nothing is hidden.
    this.state.current = undefined;
    pi.setActiveTools(pi.getActiveTools());
  }

  refresh(ctx: ExtensionContext): void {
    this.#rearrange(ctx.getSystemPrompt());
  }

  shape({ systemPrompt, tools }: Prefix): Prefix {
    const { pruned = [], undeclared = [], description = "" } = this.state.current ?? {};
    const hidden = new Set(undeclared);
    return {
      systemPrompt: pruned.length > 0 ? withoutSkills(systemPrompt) : systemPrompt,
      tools: tools
        .filter(({ name }) => !hidden.has(name))
        .map((tool) => (tool.name === SEARCH ? { ...tool, description } : tool)),
    };
  }

  growth(ctx: ExtensionContext): number {
    const next = this.#promoted(ctx, true);
    return estimateTools(this.state.current?.hidden.filter(({ name }) => next.has(name)) ?? []);
  }

  pruneSkills({ systemPromptOptions: options, systemPrompt }: BeforeAgentStartEvent): void {
    // An earlier extension may have taken skills away for this run.
    const offered = options.skills.filter((skill) => !skill.disableModelInvocation);
    if (offered.length !== this.catalog.skills.length) this.#rearrange(systemPrompt);
    if (this.state.current?.pruned.length) options.skills = [];
  }
}
