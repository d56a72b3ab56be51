import { BASE_PROMPT_TOKENS, budgetFor, checkTarget, windowProblem } from "../config/budget.ts";
import type { Loaded } from "../config/load.ts";
import { sum } from "../digest/messages.ts";
import { metrics } from "../server/client.ts";
import { findModel, type Server, windowText } from "../server/models.ts";
import { tokensIn } from "../server/speed.ts";
import { count } from "../terminal/text.ts";
import { type Finding, fail, failWith, ok, warn } from "./finding.ts";

export async function checkServer({ config, origins }: Loaded, server: Server): Promise<Finding[]> {
  const { turns, conversation_cache: cache } = await metrics(config.strata).catch(() => ({
    turns: undefined,
    conversation_cache: undefined,
  }));
  const flavour = server.switches || turns ? "the fork" : "upstream, or the fork with its scheduler off";
  const key = config.strata.apiKey
    ? `The key from ${origins["strata.apiKey"]?.source} is accepted.`
    : "The server needs no key.";
  return [
    ok("server", `Strata answers at ${config.strata.baseUrl}: ${flavour}, engine ${server.engine ?? "not running"}.`),
    ok("key", key),
    cache?.enabled
      ? ok("parking", "Parking is on, so a conversation outlives another's request.")
      : warn(
          "parking",
          "Parking is off, so any other request makes Strata read your conversation again.",
          "Turn on the conversation cache in Strata's config; it needs 1 GiB of spare RAM.",
        ),
  ];
}

export function checkModel({ config }: Loaded, server: Server): Finding {
  const model = findModel(server, config.strata.model);
  const detail = `${model.id}, window ${windowText(model)}`;
  return model.loaded
    ? ok("model", `${detail}, loaded.`)
    : warn(
        "model",
        `${detail}, is not loaded, so the first turn waits.`,
        `Run: strata-pi models load ${model.variant ?? model.id}`,
      );
}

export async function checkWindow(loaded: Loaded, server: Server, cwd: string): Promise<Finding> {
  const { window } = findModel(server, loaded.config.strata.model);
  checkTarget(loaded, window);
  const { loadProjectContextFiles } = await import("@earendil-works/pi-coding-agent");
  const fixed =
    BASE_PROMPT_TOKENS +
    tokensIn(sum(loadProjectContextFiles({ cwd, agentDir: loaded.agentDir }).map(({ content }) => content.length)));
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
