import { copyFileSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Rpc } from "../../../src/launcher/rpc.ts";
import type { Sandbox } from "../../../src/launcher/sandbox.ts";
import type { Call, Exchange, Kind, Reply } from "../exchange.ts";
import { projectOf, resetProject, type Setup, type Side, sessionFile, startPi } from "../pi.ts";
import { type Handling, startProxy } from "../proxy.ts";
import type { Step } from "../script.ts";
import type { Group, Outcome, Task } from "./task.ts";

/** A search, a call and an answer. */
const MOST_TURNS = 3;

/** What one side's tasks for one seed share. */
export interface Trial {
  origin: string;
  side: Side;
  seed: number;
  sandbox: Sandbox;
  setup: Setup;
  group: Group;
  /** The start of the transcripts' paths. */
  stem: string;
}

const historyFile = ({ sandbox }: Trial): string => sessionFile(sandbox, "history");

async function play(pi: Rpc, steps: Step[], queue: Reply[]): Promise<void> {
  for (const { prompt, replies } of steps) {
    queue.push(...replies);
    await pi.prompt(prompt);
  }
}

/** Plays the group's history without the model, and has the side compact it in its own way. */
export async function prepareHistory(trial: Trial): Promise<void> {
  const { history } = trial.group;
  if (!history) return;
  const session = historyFile(trial);
  rmSync(session, { force: true });
  await resetProject(trial.sandbox, history.files);
  const queue: Reply[] = [];
  const handle = (kind: Kind): Handling => ({
    offline: kind !== "summary",
    reply: kind === "turn" ? queue.shift() : undefined,
  });
  await using proxy = startProxy({ ...trial, transcript: `${trial.stem}-compaction.jsonl`, handle });
  await using pi = await startPi({ ...trial, ...trial.setup, baseUrl: proxy.baseUrl, session });
  await play(pi, history.steps, queue);
  await pi.send({ type: "compact" });
}

/** The outcome keeps itself up to date from pi's events. */
function watch(pi: Rpc, project: string): Outcome {
  const file = (path: string): string =>
    existsSync(join(project, path)) ? readFileSync(join(project, path), "utf8") : "";
  const outcome: Outcome = { answer: "", calls: [], file };
  const started = new Map<unknown, Call>();
  pi.listen((event) => {
    if (event.type === "tool_execution_start")
      started.set(event.toolCallId, { name: event.toolName as string, args: event.args as object });
    const call = event.type === "tool_execution_end" && !event.isError && started.get(event.toolCallId);
    if (call) outcome.calls.push(call);
    const message = event.message as { role: string; content: { text?: string }[] } | undefined;
    if (event.type === "message_end" && message?.role === "assistant")
      outcome.answer = message.content.map(({ text }) => text ?? "").join("") || outcome.answer;
  });
  return outcome;
}

function isLooping(exchanges: Exchange[]): boolean {
  return exchanges.length > 1 && exchanges.at(-1)?.output === exchanges.at(-2)?.output;
}

export async function attempt(trial: Trial, task: Task): Promise<boolean> {
  const { sandbox, group } = trial;
  const session = sessionFile(sandbox, "task");
  rmSync(session, { force: true });
  if (group.history) copyFileSync(historyFile(trial), session);
  await resetProject(sandbox, { ...group.files, ...task.files });

  const queue: Reply[] = [];
  let outcome: Outcome | undefined;
  let turns = 0;
  function handle(kind: Kind): Handling {
    // Nothing is timed here, so reading ahead would only cost CPU.
    if (kind !== "turn") return { offline: kind === "warm-up" };
    if (!outcome) return { offline: true, reply: queue.shift() };
    const isOver = task.passes(outcome) || isLooping(proxy.exchanges) || ++turns > MOST_TURNS;
    return isOver ? { offline: true, reply: { text: "" } } : {};
  }
  await using proxy = startProxy({ ...trial, transcript: `${trial.stem}-${task.name}.jsonl`, handle });
  const { extensions } = group;
  await using pi = await startPi({ ...trial, ...trial.setup, baseUrl: proxy.baseUrl, session, extensions });
  await play(pi, group.opening ?? [], queue);
  outcome = watch(pi, projectOf(sandbox));
  await pi.prompt(task.prompt);
  copyFileSync(session, `${trial.stem}-${task.name}.session.jsonl`);
  const tools = JSON.stringify(proxy.exchanges[0]?.request.tools ?? []);
  if (trial.side === "strata-pi" && trial.setup.tools.every(({ name }) => tools.includes(`"name":"${name}"`)))
    throw new Error("strata-pi hid no tool, so the tasks would not test its gateway. Enlarge their catalog.");
  if (trial.side === "strata-pi" && group.opening && !JSON.stringify(proxy.exchanges).includes("<system-update>"))
    throw new Error(
      "strata-pi did not defer the instruction, so the tasks would not test its note. Lengthen their opening.",
    );
  return task.passes(outcome);
}
