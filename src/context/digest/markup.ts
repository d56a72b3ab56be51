import { blocksOf, type Message } from "../messages.ts";

/** What hosts wrap around the user's words and around a file's text. test/hosts/carrying-on.test.ts checks it against pi. */

export interface UserMessage {
  typed: string;
  skill?: { name: string; file: string; text: string };
  attachments: { path: string; text: string }[];
}

const SKILL = /^\s*<skill name="([^"]*)"(?: location="([^"]*)")?>\n?([\s\S]*)\n?<\/skill>\s*/;
/** Up to the last closing tag, since a file may hold one itself. */
const ATTACHMENTS = /^<file name="[^"\n]*">[\s\S]*<\/file>\n?/m;

/** A host's or an extension's own text, inside a user message. */
const REMINDER = /^<system-reminder>[\s\S]*?^<\/system-reminder>\s*/gm;

const parsed = new WeakMap<Message, UserMessage>();

function parse(whole: string): UserMessage {
  const [block = "", name = "", file = "", text = ""] = SKILL.exec(whole) ?? [];
  const rest = block ? `/skill:${name} ${whole.slice(block.length)}` : whole;
  const attached = ATTACHMENTS.exec(rest)?.[0] ?? "";
  const attachments = attached.split(/^(?=<file name="[^"\n]*">)/m).flatMap((part) => {
    const [, path, content = ""] = /^<file name="([^"\n]*)">\n?([\s\S]*?)\n?(?:<\/file>\n?)?$/.exec(part) ?? [];
    return path ? { path, text: content } : [];
  });
  return {
    typed: rest.replace(ATTACHMENTS, "").replace(REMINDER, "").trim(),
    attachments,
    ...(block && { skill: { name, file, text } }),
  };
}

export function userMessageOf(message: Message): UserMessage {
  const known =
    parsed.get(message) ??
    parse(
      blocksOf(message)
        .flatMap((block) => block.text ?? [])
        .join("\n"),
    );
  parsed.set(message, known);
  return known;
}

/** What `read` adds when it has shown only part of a file. */
const READ_NOTE = /\n*(?:\[(?:Showing lines|\d+ more lines|Line \d+ is)[^\n]*\]|\.\.\. \(\d+ more lines[^\n]*\))\s*$/;

export function withoutReadNote(text: string): string {
  const start = Math.max(0, text.length - 400);
  return text.slice(0, start) + text.slice(start).replace(READ_NOTE, "");
}
