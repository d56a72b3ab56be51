import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { activationOf } from "../../../catalog/activation.ts";
import { GATEWAY, listNames, SEARCH } from "../../../catalog/layout.ts";
import { searchTool, skillTool } from "../../../catalog/tools.ts";
import { estimateTools } from "../../../context/meter.ts";
import { type CatalogHost, COMMAND_NAMES, catalogCommand } from "../../commands/catalog.ts";
import { notify } from "../../notify.ts";
import type { PiSession } from "../session.ts";
import { registerCalls } from "./calls.ts";
import { Loadout } from "./loadout.ts";

function commandHost({ prompt }: PiSession, loadout: Loadout): CatalogHost<ExtensionCommandContext> {
  return {
    survey(ctx) {
      const { tools } = prompt.prefix(ctx);
      const gatewayTokens = estimateTools(tools.filter(({ name }) => GATEWAY.includes(name)));
      return { layout: loadout.state.current ?? { hidden: [], pruned: [] }, declared: tools.length, gatewayTokens };
    },
    relist: () => loadout.state.startAfresh(),
    reload(ctx) {
      notify(ctx, "Reloading tools and skills.");
      return ctx.reload();
    },
  };
}

export function registerCatalog(session: PiSession): void {
  const { pi, runtime, events } = session;
  const loadout = new Loadout(session);
  const { catalog, state } = loadout;
  for (const name of COMMAND_NAMES)
    pi.registerCommand(name, catalogCommand(name, runtime, catalog, commandHost(session, loadout)));
  const { catalog: config } = runtime.config;
  if (!config.enabled) return;

  const onFound = (names: string[]): void => void (activationOf(config) === "always" && state.promote(names));
  pi.registerTool({ ...searchTool(catalog, config, onFound), prepareLoadout: (tools) => loadout.prepare(tools) });
  pi.registerTool(skillTool(catalog));
  registerCalls(pi, catalog, () => state.current?.isOn ?? false);
  session.prompt.shaper = loadout;

  pi.on("session_tree", () => state.startAfresh());
  events.on("compacted", () => state.startAfresh());
  pi.on("context", () => state.markSent());
  pi.on("before_agent_start", (event) => {
    loadout.pruneSkills(event);
    const late = state.takeUnannounced();
    const content = `New tools for ${SEARCH}: ${listNames(late)}`;
    return late.length > 0 ? { message: { customType: "strata-pi.tools", content, display: false } } : undefined;
  });
}
