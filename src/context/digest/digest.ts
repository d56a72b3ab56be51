import { oneLine } from "../../terminal/text.ts";
import { clip, fullTextOf, type Item, isShareable, proseOf } from "../messages.ts";
import { pinLines } from "../pins.ts";
import { TUNING } from "../tuning.ts";
import { type Action, actionsIn } from "./actions.ts";
import { fileViews } from "./file-views.ts";
import type { DigestInput } from "./input.ts";
import { instructionsIn } from "./instructions.ts";
import { defuse, fit, type Pen, section } from "./layout.ts";
import { nameIndex } from "./name-index.ts";
import { isSecretFile, redactorFor } from "./secrets.ts";
import { isList, latestRun, listLines, type Run, remarkLines, spoken } from "./thread.ts";
import { userWords, wholeMessage } from "./user-words.ts";
import { branchOf, commandLines, errorLines, filesOf, outputLines, pathLines, type Work } from "./work.ts";
import { outlineLines, workingSet } from "./working-set.ts";

export interface Digest {
  text: string;
  /** The request being worked on did not fit. */
  cutsRequest: boolean;
}

export const USER_TITLE = "What the user said, oldest first";
const SHARE = TUNING.digest;

/** The sections take their room in the order of their importance, and stand in the order of time. */
class Briefing {
  readonly #input: DigestInput;
  readonly #pen: Pen;
  readonly #items: Item[];
  /** The cost of a digest must not grow with the history. Only the user's words are taken from all of it. */
  readonly #recent: Item[];
  readonly #actions: Action[];
  readonly #run: Run;
  readonly #redact: (text: string) => string;
  readonly #wholeInContext: Set<Item["message"]>;
  readonly #shownWhole = new Set<Item>();
  #used = 0;
  cutsRequest = false;

  constructor(input: DigestInput) {
    const { size, recallTool } = input;
    this.#input = input;
    this.#pen = { size, pointer: (id, lead = "") => (recallTool ? ` (${lead}${recallTool} id ${id})` : "") };
    this.#items = input.items.filter(({ message }) => isShareable(message));
    this.#recent = this.#items.slice(-SHARE.recentItems);
    this.#actions = actionsIn(this.#recent);
    this.#run = latestRun(this.#items);
    this.#redact = redactorFor(this.#actions);
    this.#wholeInContext = new Set(input.kept.map(({ message }) => message));
  }

  readonly #isGone = (item: Item): boolean => !this.#wholeInContext.has(item.message);

  get #left(): number {
    return Math.max(0, this.#input.limit - this.#used);
  }

  /** What is left of the room that is worth its time, or `least` of the window if that is more. */
  #spare(least = 0): number {
    return Math.min(this.#left, Math.max(this.#input.tokens - this.#used, this.#input.window * least));
  }

  /** A share of the window, but never all that is left, so that the later sections are not starved. */
  #share(ofWindow: number): number {
    return Math.min(this.#input.window * ofWindow, this.#left * SHARE.ofWhatIsLeft);
  }

  #add(title: string, lines: string[], redact = this.#redact): string {
    const text = defuse(redact(section(title, lines)));
    const size = this.#pen.size(text);
    if (size > this.#left) return "";
    this.#used += size;
    return text;
  }

  #opening(): string {
    const { recallTool } = this.#input;
    const text =
      'Briefing on the earlier part of this session. Only lines that start with ">" are the user\'s words. Indented lines ' +
      'are your own. Text in "quotes" or in a fence is tool output or a file.' +
      (recallTool ? ` The ${recallTool} tool finds anything left out.` : "");
    this.#used += this.#pen.size(text);
    return text;
  }

  /** A request that cannot stay whole is left to the user's other words, which keep its typed lines. */
  #request(): string {
    const { isRunOver, window, kept } = this.#input;
    const lines: string[] = [];
    let room = this.#left * SHARE.requestOfLimit;
    for (const [age, item] of this.#run.requests.toReversed().entries()) {
      if (!this.#isGone(item)) continue;
      const whole = wholeMessage(item, this.#pen);
      const isCutInContext = kept.some(({ id }) => id === item.id);
      const most =
        isRunOver || (age > 0 && this.#run.requests.length > 2) ? Math.min(room, window * SHARE.answeredRequest) : room;
      if (isCutInContext || this.#pen.size(whole) > most) {
        this.cutsRequest = !isRunOver && (age === 0 || most === room);
        break;
      }
      lines.unshift(whole);
      room -= this.#pen.size(whole);
      this.#shownWhole.add(item);
    }
    // The model may need a credential that the request itself holds.
    return isRunOver
      ? this.#add("The request that you had just answered", lines)
      : this.#add("The request that you are working on", lines, (text) => text);
  }

  userWords(): string {
    const gone = this.#items.slice(0, this.#items.findLastIndex(this.#isGone) + 1);
    const elsewhere = new Set([
      ...this.#shownWhole,
      ...this.#items.slice(-this.#input.kept.length - 1).filter((item) => !this.#isGone(item)),
    ]);
    const questions = this.#actions.filter(
      ({ result }) => result?.message.role === "toolResult" && this.#isGone(result),
    );
    return this.#add(USER_TITLE, userWords(gone, questions, elsewhere, this.#share(SHARE.userWords) - 12, this.#pen));
  }

  pinned(): string {
    const { pins = [], workspace, window } = this.#input;
    const room = Math.min(this.#left, window * TUNING.pinShare + 100) * 0.97;
    const lines = pinLines(pins, this.#items, this.#isGone, workspace, room, this.#pen);
    return this.#add("Pinned by the user", lines, (text) => text);
  }

  #thread(): { answer: string; remarks: string; lists: string } {
    const { isRunOver } = this.#input;
    const { answerBefore, remarks } = this.#run;
    const pen = this.#pen;
    const room = this.#share(isRunOver ? SHARE.finishedThread : SHARE.thread);
    const start = this.#used;
    const left = (): number => room - (this.#used - start) - 30;
    const lists = this.#add("Your lists, as you last left them", listLines(this.#actions, room / 3, pen));
    const gone = remarks.filter(this.#isGone);
    // A finished run's last answer is what the next request will follow on from, so it is not held to that run's share.
    const last = isRunOver && gone.at(-1) === remarks.at(-1) ? gone.splice(-1) : [];
    const answerRoom = Math.max(
      left() / 2,
      left() - pen.size(gone.map(({ message }) => proseOf(message)).join("\n  ")),
    );
    const isNeeded = answerBefore && this.#isGone(answerBefore);
    const answer = this.#add(
      "Your answer before that request",
      isNeeded ? [spoken(answerBefore, answerRoom, pen)] : [],
    );
    const said = [
      ...remarkLines(gone, left(), pen),
      ...last.map((item) => spoken(item, Math.max(0, this.#share(SHARE.thread) - left() - 30), pen)),
    ];
    return { answer, lists, remarks: this.#add("What you have said since, oldest first", said) };
  }

  /** The user may yet say "now do 3", so the latest numbered list comes first. */
  #earlier(room: number): string {
    const { earlier, answerBefore } = this.#run;
    const gone = earlier.filter(this.#isGone).slice(0, SHARE.mostEarlierAnswers);
    const list = [answerBefore, ...earlier].slice(0, SHARE.mostEarlierAnswers).find((item) => item && isList(item));
    const lines = new Map<Item, string>();
    let left = room;
    for (const item of gone.toSorted((a, b) => Number(b === list) - Number(a === list))) {
      const tokens = left * (item === list ? 0.85 : 0.6);
      const line = spoken(item, tokens, this.#pen);
      // A few words from each line would say nothing.
      if (tokens < SHARE.smallestAnswerTokens && this.#pen.size(proseOf(item.message)) > tokens) continue;
      lines.set(item, line);
      left -= this.#pen.size(line);
    }
    return this.#add("Your earlier answers, latest last", gone.flatMap((item) => lines.get(item) ?? []).reverse());
  }

  #notes(): string {
    const lines = this.#run.notes
      .filter(this.#isGone)
      .slice(-4)
      .reverse()
      .map(
        ({ id, message }) =>
          `- ${JSON.stringify(oneLine(clip(this.#redact(proseOf(message)), 900), 900))}${this.#pen.pointer(id)}`,
      );
    return this.#add(
      "Messages from extensions in this run",
      fit(lines, this.#share(SHARE.leastFacts), this.#pen).reverse(),
    );
  }

  #files(inView: string, shown: Set<string>): string {
    const { workspace } = this.#input;
    const requests = this.#run.requests.filter(this.#isGone);
    const views = fileViews(this.#actions.slice(-SHARE.recentCalls), requests, SHARE.mostFiles, workspace).filter(
      ({ path }) => !isSecretFile(path) && !shown.has(path),
    );
    const room = this.#spare(SHARE.leastWorkingSet) * SHARE.workingSetOfSpare;
    const now = Math.min(this.#actions.length, SHARE.recentCalls);
    const text = this.#add(
      "The current text of files that you are working on, with your edits applied",
      workingSet(views, inView, now, room, this.#pen),
    );
    const outlines = fit(outlineLines(views, inView + text), this.#share(SHARE.outlines), this.#pen);
    return text + this.#add("Also defined in the files that you saw, and no longer in view", outlines);
  }

  #facts(work: Work): string {
    const pen = this.#pen;
    const room = Math.min(this.#spare(SHARE.leastFacts), this.#input.window * SHARE.mostFacts);
    const branch = branchOf(this.#actions);
    const { changed, read } = filesOf(this.#actions, this.#input.workspace?.cwd);
    const paths = [...pathLines("Changed", changed, room * 0.3, pen), ...pathLines("Only read", read, room * 0.2, pen)];
    return [
      this.#add("Open errors", fit(errorLines(work), room * 0.3, pen).reverse()),
      this.#add("Git", branch ? [`- Last seen on branch ${branch}`] : []),
      this.#add("Files, latest first. Unless shown here, their text is no longer in view: read before you edit", paths),
      this.#add("Commands and other calls, latest last", fit(commandLines(work), room * 0.4, pen).reverse()),
    ].join("");
  }

  write(): string {
    const { kept, focus = [], fillsUp } = this.#input;
    const pen = this.#pen;
    const work: Work = {
      actions: this.#actions,
      isGone: ({ call }) => !kept.some(({ id }) => id === call.id),
      pen,
      redact: this.#redact,
    };
    const inView = kept.map(({ message }) => fullTextOf(message)).join("\n");

    const opening = this.#opening();
    const request = this.#request();
    const pinned = this.pinned();
    const said = this.userWords();
    const requested = this.#add("Kept on request", fit(focus, this.#share(SHARE.focus), pen));
    const { answer, remarks, lists } = this.#thread();
    const notes = this.#notes();
    const rules = instructionsIn(this.#recent, this.#actions, this.#isGone, this.#share(SHARE.instructions), pen);
    const instructions = this.#add("Instructions in force: follow them", rules.lines);
    const earlier = this.#earlier(Math.min(this.#share(SHARE.earlierAnswers), SHARE.earlierAnswerTokens));
    const files = this.#input.isOtherBranch ? "" : this.#files(inView + pinned, rules.paths);
    const facts = this.#facts(work);
    const text = [
      opening,
      said,
      earlier,
      answer,
      request,
      remarks,
      lists,
      notes,
      requested,
      pinned,
      instructions,
      files,
      facts,
    ].join("");

    const indexRoom = Math.min(this.#left, (this.#used * SHARE.index) / (1 - SHARE.index)) - 12;
    const messages = this.#recent
      .filter(this.#isGone)
      .slice(-SHARE.indexedItems)
      .map(({ message }) => message);
    const index = this.#add("Other names in use", nameIndex(messages, `${text}\n${inView}`, indexRoom, pen));
    const output = fillsUp ? fit(outputLines(work, this.#spare()), this.#spare() - 12, pen) : [];
    return text + this.#add("Tool output, latest last", output.reverse()) + index;
  }
}

/** What the model needs to carry on, in at most `limit` tokens. The same input always gives the same text. */
export function digest(input: DigestInput): Digest {
  const briefing = new Briefing(input);
  return { text: briefing.write().toWellFormed(), cutsRequest: briefing.cutsRequest };
}

export function pinnedSection(input: DigestInput): string {
  return new Briefing(input).pinned();
}

/** For routes whose summary is written by something else, and might drop a rule. */
export function userWordsSection(input: DigestInput): string {
  return new Briefing(input).userWords();
}
