import { defineCommand } from "citty";
import { UsageFailure } from "../failure.ts";
import { load, restoreConversation, unload } from "../server/client.ts";
import { findModel, labelOf, windowText } from "../server/models.ts";
import { log, progressLine } from "../terminal/log.ts";
import { count, seconds } from "../terminal/text.ts";
import { connect, jsonArg, printJson, serverArgs } from "./shared.ts";

const yesNo = (value: boolean): string => (value ? "yes" : "no");

const list = defineCommand({
  meta: { name: "list", description: "Show the server's models" },
  args: { ...serverArgs, ...jsonArg },
  async run({ args }): Promise<void> {
    const { models } = (await connect(args)).server;
    if (args.json) {
      return printJson(
        models.map(({ id, variant = null, window, windowAssumed, images, loaded }) => ({
          id,
          variant,
          window: (!windowAssumed && window) || null,
          images,
          loaded,
        })),
      );
    }
    const rows = models.map((model) => [
      model.id,
      {
        variant: model.variant ?? "-",
        window: windowText(model),
        images: yesNo(model.images),
        loaded: yesNo(model.loaded),
      },
    ]);
    console.table(Object.fromEntries(rows));
  },
});

const loadCommand = defineCommand({
  meta: { name: "load", description: "Load a model, or switch to a variant" },
  args: { variant: { type: "positional", description: "A variant or a model id" }, ...serverArgs },
  async run({ args }): Promise<void> {
    if (args._.length > 1) throw new UsageFailure("The card holds one model, so name only one to load.");
    const { strata, server } = await connect(args);
    const model = findModel(server, args.variant);
    if (model.loaded) return log("success", `${labelOf(model)} is already loaded.`);
    const line = progressLine();
    const start = Date.now();
    const tick = (): void => line.show(`Loading ${labelOf(model)}… ${count((Date.now() - start) / 1000)} s`);
    const timer = setInterval(tick, 1000);
    tick();
    try {
      await load(strata, server, model);
      if (model.id === server.activeId) await restoreConversation(strata);
    } finally {
      clearInterval(timer);
      line.clear();
    }
    await log("success", `Loaded ${labelOf(model)} in ${seconds((Date.now() - start) / 1000)}.`);
  },
});

const unloadCommand = defineCommand({
  meta: { name: "unload", description: "Free the graphics card" },
  args: serverArgs,
  async run({ args }): Promise<void> {
    const { strata, server } = await connect(args);
    await log(
      "success",
      (await unload(strata, server)) ? "Unloaded. The next request loads the model again." : "No model was loaded.",
    );
  },
});

export default defineCommand({
  meta: { name: "models", description: "List, load and unload the server's models" },
  default: "list",
  subCommands: { list, load: loadCommand, unload: unloadCommand },
});
