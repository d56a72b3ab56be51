import { oneLine } from "../terminal/text.ts";
import type { Workspace } from "./digest/file-views.ts";
import { fenced, type Pen, quoted } from "./digest/layout.ts";
import { clip, fullTextOf, type Item, sum } from "./messages.ts";
import type { TokenMeter } from "./meter.ts";

/** What the user has told compactions to keep. This is a released format. */
export type Pin = { path: string } | { id: string };

export const nameOf = (pin: Pin): string => ("path" in pin ? pin.path : pin.id);

/** A file as it is on disk now, or a message. Undefined when it is no longer there. */
export function pinnedText(pin: Pin, items: Item[], workspace: Workspace | undefined): string | undefined {
  const item = "id" in pin ? items.findLast(({ id }) => id === pin.id) : undefined;
  return "path" in pin ? workspace?.read(pin.path) : item && fullTextOf(item.message);
}

export function tokensOfPins(pins: Pin[], items: Item[], workspace: Workspace | undefined, meter: TokenMeter): number {
  return sum(pins.map((pin) => meter.ofText(pinnedText(pin, items, workspace) ?? "")));
}

/** For the digest. `isGone` tells which messages have left the context. */
export function pinLines(
  pins: Pin[],
  items: Item[],
  isGone: (item: Item) => boolean,
  workspace: Workspace | undefined,
  tokens: number,
  pen: Pen,
): string[] {
  let left = tokens;
  return pins.flatMap((pin) => {
    const item = "id" in pin ? items.findLast(({ id }) => id === pin.id) : undefined;
    if ("id" in pin && !(item && isGone(item))) return [];
    const text = pinnedText(pin, items, workspace);
    const title = item ? `A ${item.message.role} message${pen.pointer(item.id)}` : oneLine(nameOf(pin), 300);
    if (text === undefined) return `${title} can no longer be read.`;
    // A file may have grown since it was pinned.
    const fitting = clip(text, Math.floor((text.length * Math.max(0, left - 40)) / Math.max(1, pen.size(text))));
    const shown = item?.message.role === "user" ? quoted(fitting) : fenced(fitting);
    left -= pen.size(shown) + 20;
    return `${title}${fitting === text ? "" : " (too long to keep whole)"}:\n${shown}`;
  });
}
