import { Failure, messageOf } from "../failure.ts";
import { oneLine } from "../terminal/text.ts";
import { actionsIn } from "./digest/actions.ts";
import { type Digest, digest, pinnedSection, USER_TITLE, userWordsSection } from "./digest/digest.ts";
import type { Workspace } from "./digest/file-views.ts";
import type { DigestInput } from "./digest/input.ts";
import { filesOf } from "./digest/work.ts";
import type { History } from "./history.ts";
import type { Item } from "./messages.ts";
import { tokensOfPins } from "./pins.ts";
import { type Constraints, type CutPlan, planCut } from "./plan.ts";
import { type Compaction, Projection } from "./projection.ts";
import { passagesOn } from "./recall.ts";
import { type RouteOptions, type Summary, summarize } from "./routes.ts";
import { shorten } from "./shorten.ts";
import { hasGain } from "./triggers.ts";
import { TUNING } from "./tuning.ts";

/** No entry has this id, so the host keeps none. */
export const KEEPS_NOTHING = "none";
/** Less spare room than this is not worth a second draft. */
const SPARE_TOKENS = 200;
const LISTED_FILES = 200;

export interface CompactionJob extends Constraints, RouteOptions {
  history: History;
  workspace?: Workspace | undefined;
  instructions?: string | undefined;
  signal?: AbortSignal | undefined;
}

/** A cut, with its digest. */
interface Draft extends Digest {
  plan: CutPlan;
  input: DigestInput;
}

function draftOf(job: CompactionJob, summaryNeeds?: number): Draft {
  const { history, instructions, meter, recallTool, workspace } = job;
  const projection = new Projection(history, recallTool);
  const live = projection.items.map((item) => ({ id: item.id, message: projection.show(item) }));
  const pinnedTokens = tokensOfPins(history.pins, history.items, workspace, meter);
  const plan = planCut(
    live,
    { ...job, pinnedTokens: Math.min(pinnedTokens, job.budget.window * TUNING.pinShare) },
    summaryNeeds,
  );
  const kept = live.slice(plan.keepFrom).map(({ id, message }) => {
    const chars = plan.shortened[id];
    // A message that an earlier compaction cut stays as short.
    const earlier = history.stored?.shortened[id];
    if (!chars && earlier) plan.shortened[id] = earlier;
    return { id, message: chars ? shorten(message, chars, id, recallTool) : message };
  });
  const focus = instructions
    ? [
        `The user asked to keep in view: ${oneLine(instructions, 1000)}`,
        ...passagesOn(history.items.slice(0, history.items.length - kept.length), instructions, 6),
      ]
    : [];
  const input: DigestInput = {
    ...{ items: history.items, kept, focus, recallTool, workspace, pins: history.pins },
    window: job.budget.window,
    tokens: plan.summaryTokens,
    limit: plan.summaryLimit,
    size: (text) => meter.ofText(text),
    isRunOver: live.at(-1)?.message.stopReason === "stop",
    fillsUp: summaryNeeds !== undefined,
  };
  const written = digest(input);
  // Room that the digest has no use for goes to the latest messages.
  const needs = meter.ofText(written.text);
  const hasSpareRoom =
    summaryNeeds === undefined && job.config.route === "local" && needs < plan.summaryTokens - SPARE_TOKENS;
  return hasSpareRoom ? draftOf(job, needs) : { ...written, plan, input };
}

async function summaryByRoute(job: CompactionJob, { plan, input }: Draft): Promise<Summary> {
  const { history, meter, instructions, signal } = job;
  const { focus = [] } = input;
  const userWords = userWordsSection({ ...input, limit: plan.summaryTokens * 0.6 }) + pinnedSection(input);
  const request = {
    earlier: history.summary.split(`\n\n## ${USER_TITLE}`)[0] ?? "",
    leaving: history.live.slice(0, plan.keepFrom),
    tokens: Math.max(256, Math.floor(plan.summaryTokens - meter.ofText(userWords))),
    instructions,
    signal,
  };
  const written = await summarize(request, job, { userWords, focus }, history.stored);
  if (job.size.fixed + plan.keptTokens + meter.ofText(written.summary) > job.budget.limit)
    throw new Failure("its result does not fit the window");
  return written;
}

/** One compaction by the configured route, with the digest to fall back on. Undefined when it would gain too little. */
export async function compact(job: CompactionJob): Promise<Compaction | undefined> {
  const { config, size, meter } = job;
  const draft = draftOf(job);
  const { plan, input } = draft;
  if (!hasGain(job.trigger, size, size.fixed + plan.keptTokens + meter.ofText(draft.text))) return undefined;

  let written: Summary | undefined;
  if (config.route !== "local" && plan.keepFrom > 0) {
    try {
      written = await summaryByRoute(job, draft);
    } catch (error) {
      if (job.signal?.aborted) return undefined;
      job.warn(`The ${config.route} route failed (${oneLine(messageOf(error))}), so the local digest was used.`);
    }
  }
  const summary = written?.summary ?? draft.text;
  const files = filesOf(
    actionsIn(job.history.items.slice(0, job.history.liveFrom + plan.keepFrom).slice(-TUNING.digest.recentItems)),
  );
  const isCut = ({ id, message }: Item): boolean =>
    message.role === "user" && id in plan.shortened && !job.history.stored?.shortened[id];
  if ((draft.cutsRequest && !written) || input.kept.some(isCut))
    job.warn(
      `Your message does not fit the window whole, so the model now sees only part of it.${job.recallTool ? ` It can look up the rest with ${job.recallTool}.` : ""}`,
    );
  return {
    summary,
    firstKeptEntryId: input.kept[0]?.id ?? KEEPS_NOTHING,
    usage: written?.usage,
    details: {
      strataPi: 1,
      route: written ? config.route : "local",
      charsPerToken: summary.length / meter.ofText(summary),
      shortened: plan.shortened,
      ...(written?.relace && { relace: written.relace }),
      readFiles: files.read.slice(0, LISTED_FILES),
      modifiedFiles: files.changed.slice(0, LISTED_FILES),
    },
  };
}
