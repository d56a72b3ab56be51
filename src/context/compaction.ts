import { Failure, messageOf } from "../failure.ts";
import { oneLine } from "../terminal/text.ts";
import { digest, RULES_TITLE, rulesSection } from "./digest/digest.ts";
import { actionsIn, filesOf } from "./digest/work.ts";
import type { History } from "./history.ts";
import type { Item } from "./messages.ts";
import { type Constraints, type CutPlan, planCut } from "./plan.ts";
import { type Compaction, Projection } from "./projection.ts";
import { passagesOn } from "./recall.ts";
import { type RouteOptions, type Summary, summarize } from "./routes.ts";
import { shorten } from "./shorten.ts";
import { hasGain } from "./triggers.ts";

/** No entry has this id, so the host keeps none. */
const KEEPS_NOTHING = "none";
/** Less spare room than this is not worth a second draft. */
const SPARE_TOKENS = 200;
const LISTED_FILES = 200;

export interface CompactionJob extends Constraints, RouteOptions {
  history: History;
  instructions?: string | undefined;
  signal?: AbortSignal | undefined;
}

/** A cut, with its digest. */
interface Draft {
  plan: CutPlan;
  dropped: Item[];
  /** The whole of each kept message that is cut short. */
  cut: Item[];
  firstKeptEntryId: string;
  focus: string[];
  summary: string;
}

function draftOf(job: CompactionJob, summaryNeeds?: number): Draft {
  const { history, instructions, meter } = job;
  const projection = new Projection(history);
  const live = projection.items.map((item) => ({ id: item.id, message: projection.show(item) }));
  const plan = planCut(live, job, summaryNeeds);
  // A message that an earlier compaction cut stays as short.
  for (const { id } of live.slice(plan.keepFrom)) {
    const chars = plan.shortened[id] ?? history.stored?.shortened[id];
    if (chars) plan.shortened[id] = chars;
  }
  const dropped = history.items.slice(0, history.liveFrom + plan.keepFrom);
  const cut = history.items.slice(dropped.length).filter(({ id }) => plan.shortened[id]);
  const kept = live.slice(plan.keepFrom).map(({ id, message }) => ({
    id,
    message: plan.shortened[id] ? shorten(message, plan.shortened[id], id) : message,
  }));
  const focus = instructions
    ? [`The user asked to keep in view: ${oneLine(instructions, 1000)}`, ...passagesOn(dropped, instructions, 6)]
    : [];
  const maxChars = plan.summaryTokens * 2.4;
  const summary = digest({ dropped, kept, cut, maxChars, focus, fillChars: summaryNeeds ? maxChars : 0 });
  // Room that the digest has no use for goes to the latest messages.
  const needs = meter.ofText(summary);
  if (summaryNeeds === undefined && job.config.route === "local" && needs < plan.summaryTokens - SPARE_TOKENS)
    return draftOf(job, needs);
  return { plan, dropped, cut, firstKeptEntryId: kept[0]?.id ?? KEEPS_NOTHING, focus, summary };
}

async function summaryByRoute(job: CompactionJob, { plan, dropped, cut, focus }: Draft): Promise<Summary> {
  const { history, meter, instructions, signal } = job;
  const userWords = rulesSection([...dropped, ...cut], plan.summaryTokens);
  const request = {
    earlier: history.summary.split(`\n\n## ${RULES_TITLE}`)[0] ?? "",
    leaving: dropped.slice(history.liveFrom),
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
  const { plan, dropped, firstKeptEntryId } = draft;
  if (!hasGain(job.trigger, size, size.fixed + plan.keptTokens + meter.ofText(draft.summary))) return undefined;

  let written: Summary | undefined;
  if (config.route !== "local" && plan.keepFrom > 0) {
    try {
      written = await summaryByRoute(job, draft);
    } catch (error) {
      if (job.signal?.aborted) return undefined;
      job.warn(`The ${config.route} route failed (${oneLine(messageOf(error))}), so the local digest was used.`);
    }
  }
  const summary = written?.summary ?? draft.summary;
  const files = filesOf(actionsIn(dropped));
  return {
    summary,
    firstKeptEntryId,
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
