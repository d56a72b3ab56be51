import type { Config, Route } from "../../config/schema.ts";
import { defuse, digest, RULES_TITLE, rulesSection } from "../../digest/digest.ts";
import { charsOf, type Item, sum } from "../../digest/messages.ts";
import { passagesOn } from "../../digest/recall.ts";
import { actionsIn, filesOf } from "../../digest/work.ts";
import { Failure, messageOf } from "../../failure.ts";
import type { ChatMessage } from "../../server/wire.ts";
import { oneLine } from "../../terminal/text.ts";
import { type Occasion, type Plan, planCut } from "./plan.ts";
import { askRelace } from "./relace.ts";
import { historyText, pairUp, toChat } from "./relace-format.ts";
import type { Session, Stored } from "./session.ts";
import { shorten } from "./shorten.ts";

const SPARE_CHARS = 600;
/** No entry has this id, so the host keeps none. */
const KEEPS_NOTHING = "none";

/** What a route is asked to shorten. */
export interface Assignment {
  /** The summary that the context holds now, to be carried forward. */
  earlier: string;
  leaving: Item[];
  tokens: number;
  instructions?: string | undefined;
  signal?: AbortSignal | undefined;
}

export interface Job extends Occasion {
  session: Session;
  config: Config["compaction"];
  modelId: string;
  /** The routes that need the host's model. */
  writers: Partial<Record<Route, (assignment: Assignment) => Promise<{ text: string; usage?: unknown }>>>;
  instructions?: string | undefined;
  signal?: AbortSignal | undefined;
  /** The user asked, so it goes ahead however little it frees. */
  isManual?: boolean;
  warn(text: string): void;
}

export interface Compaction {
  summary: string;
  firstKeptEntryId: string;
  details: Stored;
  usage?: unknown;
}

type Written = Pick<Compaction, "summary" | "usage"> & Pick<Stored, "relace">;

async function viaRelace(
  job: Job,
  { earlier, leaving, tokens, signal }: Assignment,
  preface: string,
): Promise<Written> {
  const head: ChatMessage[] =
    job.session.stored?.relace?.history ??
    (earlier ? [{ role: "user", content: `Summary of the earlier conversation:\n${earlier}` }] : []);
  const messages = pairUp([...head, ...leaving.map(({ message }) => toChat(message))]);
  const history = pairUp(
    await askRelace(job.config.relace, { messages, target_tokens: tokens, agent_model: job.modelId }, signal),
  );
  if (!history.some(({ content, tool_calls }) => content || tool_calls)) throw new Failure("its result was empty");
  if (JSON.stringify(history).length >= JSON.stringify(messages).length) throw new Failure("its result was no shorter");
  if (job.instructions)
    job.warn(
      "Relace takes no instructions, so yours were put in front of its result with the passages that match them.",
    );
  return { summary: `${preface}\n\n${defuse(historyText(history))}`, relace: { preface, history } };
}

/** Throws when the route gives nothing usable. The user's rules are added to every result, since a writer may drop one. */
async function viaRoute(job: Job, { plan, dropped, cut, focus }: Draft): Promise<Written> {
  const { session, config, size, instructions, signal } = job;
  const rules = rulesSection([...dropped, ...cut], plan.summaryChars * 0.4);
  const leaving = dropped.slice(session.liveFrom);
  const earlier = session.summary.split(`\n\n## ${RULES_TITLE}`)[0] ?? "";
  const tokens = Math.max(256, Math.floor((plan.summaryChars - rules.length) / size.charsPerToken));
  const assignment = { earlier, leaving, tokens, instructions, signal };

  let written: Written;
  if (config.route === "relace") {
    const lead = [
      "The earlier conversation follows, shortened. The recall tool finds anything left out.",
      ...focus,
    ].join("\n");
    written = await viaRelace(job, assignment, defuse(lead) + rules);
  } else {
    const write = job.writers[config.route];
    if (!write) throw new Failure("this host does not offer it");
    const { text, usage } = await write(assignment);
    if (!text.trim()) throw new Failure("its result was empty");
    if (text.length >= earlier.length + sum(leaving.map(({ message }) => charsOf(message))))
      throw new Failure("its result was no shorter");
    written = { summary: defuse(text.trim()) + rules, usage };
  }
  if (written.summary.length > plan.summaryLimit) throw new Failure("its result does not fit the window");
  return written;
}

/** A cut, with its digest. */
interface Draft {
  plan: Plan;
  dropped: Item[];
  /** The whole of each kept message that is cut short. */
  cut: Item[];
  firstKeptEntryId: string;
  focus: string[];
  summary: string;
}

function draftOf(job: Job, first?: Draft): Draft {
  const { session, instructions } = job;
  const plan = planCut(session.items.slice(session.liveFrom), job, first?.summary.length);
  const dropped = session.items.slice(0, session.liveFrom + plan.keepFrom);
  const staying = session.items.slice(dropped.length);
  const cut = staying.filter(({ id = "" }) => plan.shortened[id]);
  const kept = staying.map(({ id = "", message }) => ({
    id,
    message: plan.shortened[id] ? shorten(message, plan.shortened[id], id) : message,
  }));
  const focus = instructions
    ? [`The user asked to keep in view: ${oneLine(instructions, 1000)}`, ...passagesOn(dropped, instructions, 6)]
    : [];
  const maxChars = Math.min((first?.plan ?? plan).summaryChars, plan.summaryLimit);
  const summary = digest({ dropped, kept, cut, maxChars, focus, fillChars: first ? plan.summaryChars : 0 });
  const draft = { plan, dropped, cut, firstKeptEntryId: kept[0]?.id ?? KEEPS_NOTHING, focus, summary };
  // Room that the digest has no use for goes to the latest messages.
  const hasSpareRoom = !first && job.config.route === "local" && summary.length < plan.summaryChars - SPARE_CHARS;
  return hasSpareRoom ? draftOf(job, draft) : draft;
}

/** One compaction by the configured route, with the digest to fall back on. Undefined when it would free next to nothing. */
export async function compact(job: Job): Promise<Compaction | undefined> {
  const { config, size } = job;
  const draft = draftOf(job);
  const { plan, dropped, firstKeptEntryId } = draft;
  const local: Written = { summary: draft.summary };
  const isWorthIt = job.isManual || plan.keptChars + local.summary.length < size.conversationChars * 0.9;
  if (!isWorthIt) return undefined;

  let written = local;
  if (config.route !== "local" && plan.keepFrom > 0) {
    try {
      written = await viaRoute(job, draft);
    } catch (error) {
      if (job.signal?.aborted) return undefined;
      job.warn(`The ${config.route} route failed (${oneLine(messageOf(error))}), so the local digest was used.`);
    }
  }
  const { summary, usage, relace } = written;
  const files = filesOf(actionsIn(dropped));
  const details: Stored = {
    strataPi: 1,
    route: written === local ? "local" : config.route,
    charsPerToken: size.charsPerToken,
    shortened: plan.shortened,
    ...(relace && { relace }),
    readFiles: files.read.slice(0, 200),
    modifiedFiles: files.changed.slice(0, 200),
  };
  return { summary, firstKeptEntryId, details, usage };
}
