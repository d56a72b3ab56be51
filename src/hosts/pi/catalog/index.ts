import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { activationOf } from "../../../catalog/activation.ts";
import { GATEWAY, listNames, SEARCH } from "../../../catalog/layout.ts";
import { searchTool, skillTool } from "../../../catalog/tools.ts";
import { estimateTools } from "../../../context/meter.ts";
import { type CatalogHost, COMMAND_ABOUT, COMMAND_NAMES, catalogCommand } from "../../commands/catalog.ts";
import { notify } from "../../notify.ts";
import type { PiSession } from "../session.ts";
import { invokeTool, registerCalls } from "./calls.ts";
import { Loadout } from "./loadout.ts";

function commandHost({ prompt, conversation }: PiSession, loadout: Loadout): CatalogHost<ExtensionCommandContext> {
  return {
    survey(ctx) {
      const { tools } = prompt.prefix(ctx);
      const gatewayTokens = estimateTools(tools.filter(({ name }) => GATEWAY.includes(name)));
      return { layout: loadout.state.current ?? { hidden: [], pruned: [] }, declared: tools.length, gatewayTokens };
    },
    relist() {
      loadout.state.startAfresh();
      conversation.cache.release();
    },
    reload(ctx) {
      notify(ctx, "Reloading tools and skills.");
      return ctx.reload();
    },
  };
}

function openGateway(session: PiSession, loadout: Loadout): void {
  const { pi, runtime, conversation } = session;
  const { catalog, state } = loadout;
  const { catalog: config } = runtime.config;
  const commands = pi.getCommands().filter(({ source }) => source === "extension");
  const ours = commands.find(({ description }) => description === COMMAND_ABOUT)?.sourceInfo.path;
  loadout.mayGrow = commands.some(({ sourceInfo: { path } }) => path !== ours && !path.startsWith("builtin:"));
  const onFound = (names: string[]): void => {
    if (activationOf(config) !== "always" || names.every((name) => state.promoted?.has(name))) return;
    state.promote(names);
    conversation.cache.release();
  };
  pi.registerTool(skillTool(catalog));
  pi.registerTool(invokeTool(catalog, () => loadout.isOn));
  pi.registerTool({ ...searchTool(catalog, config, onFound), prepareLoadout: (tools) => loadout.prepare(tools) });
  session.prompt.shaper = loadout;
}

export function registerCatalog(session: PiSession): void {
  const { pi, runtime, events } = session;
  const loadout = new Loadout(session);
  const { catalog, state } = loadout;
  for (const name of COMMAND_NAMES)
    pi.registerCommand(name, catalogCommand(name, runtime, catalog, commandHost(session, loadout)));
  const { catalog: config } = runtime.config;
  if (!config.enabled) return;

  // Late, when the other extensions' tools are known: pi refuses to start if two have one name.
  pi.on("resources_discover", (_event, ctx) => {
    const taken = pi.getAllTools().find(({ name }) => GATEWAY.includes(name));
    if (taken)
      notify(ctx, `The catalog is off, because ${taken.sourceInfo.path} has a tool named ${taken.name}.`, "warning");
    else openGateway(session, loadout);
  });
  registerCalls(pi, loadout);

  pi.on("session_tree", () => state.startAfresh());
  events.on("compacted", () => state.startAfresh());
  pi.on("context", () => state.markSent());
  // The server is about to be busy, and pi idle.
  events.on("sent", () => state.current?.isOn && catalog.prepare());
  pi.on("before_agent_start", (event) => {
    if (!session.prompt.shaper) return undefined;
    loadout.pruneSkills(event);
    const late = state.takeUnannounced();
    const content = `New tools for ${SEARCH}: ${listNames(late)}`;
    return late.length > 0 ? { message: { customType: "strata-pi.tools", content, display: false } } : undefined;
  });
}
