import type { Loaded } from "../config/load.ts";
import { checkTarget } from "../config/sizes.ts";
import { budgetFor, windowProblem } from "../context/budget.ts";
import type { Server } from "../server/description.ts";
import { checkWindowKnown, findModel, windowText } from "../server/models.ts";
import { readSeconds } from "../server/speed.ts";
import { count, seconds } from "../terminal/text.ts";
import { type Finding, fail, failWith, ok, warn } from "./finding.ts";

/** Strata parks in 40% of the RAM above 2.5 GiB, and needs 1 GiB for it. */
const PARKING_GIB = 5;

function checkParking({ product, can, freeRamGib }: Server): Finding {
  if (can.parking) return ok("parking", "Parking is on, so a conversation outlives another's request.");
  if (can.parking === undefined)
    return ok("parking", `${product} does not say whether a conversation outlives another's request.`);
  const free = freeRamGib === undefined ? "" : `; ${freeRamGib.toFixed(1)} GiB is free now`;
  return warn(
    "parking",
    "Parking is off, so any other request makes Strata read your conversation again.",
    `Strata turns it on when about ${PARKING_GIB} GiB of RAM is free once the model has loaded${free}. Close other programs and restart Strata, or set its conversation cache by hand.`,
  );
}

export function checkServer({ config, origins }: Loaded, server: Server): Finding[] {
  const { product, can, isFork, engine, speeds } = server;
  const traits = [
    isFork && "the fork",
    engine && `engine ${engine}`,
    speeds && `reads 8,000 tokens in about ${seconds(readSeconds(8000, speeds))}`,
  ].filter(Boolean);
  const key = config.strata.apiKey
    ? `The key from ${origins["strata.apiKey"]?.source} is accepted.`
    : "The server needs no key.";
  return [
    ok("server", `${product} answers at ${config.strata.baseUrl}${traits.length > 0 ? `: ${traits.join(", ")}` : ""}.`),
    ...(can.load ? [] : [ok("server", `Models are loaded and unloaded in ${product} itself, not from here.`)]),
    ok("key", key),
    checkParking(server),
  ];
}

export function checkModel({ config }: Loaded, server: Server): Finding {
  const model = findModel(server, config.strata.model);
  checkWindowKnown(server, model);
  const detail = `${model.id}, window ${windowText(model)}`;
  return model.loaded
    ? ok("model", `${detail}, loaded.`)
    : warn(
        "model",
        `${detail}, is not loaded, so the first turn waits.`,
        `Run: strata-pi models load ${model.variant ?? model.id}`,
      );
}

export function checkWindow(loaded: Loaded, server: Server, fixed: number): Finding {
  const { window } = findModel(server, loaded.config.strata.model);
  checkTarget(loaded, window);
  const problem = windowProblem(window, fixed);
  if (problem) return failWith("window", problem);
  const { target, limit, targetIsChosen } = budgetFor(loaded, window);
  if (targetIsChosen && target <= fixed) {
    return fail(
      "window",
      `The target of ${count(target)} tokens is below the fixed prompt's ${count(fixed)}.`,
      "Raise compaction.target.",
    );
  }
  return ok(
    "window",
    `${count(window)} tokens hold the fixed prompt (about ${count(fixed)}), the target (${count(target)}) and an answer (${count(window - limit)}).`,
  );
}
