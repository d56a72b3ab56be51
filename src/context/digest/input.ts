import type { Item } from "../messages.ts";
import type { Pin } from "../pins.ts";
import type { Workspace } from "./file-views.ts";

export interface DigestInput {
  /** The whole branch, oldest first. Never an earlier digest. */
  items: Item[];
  /** The latest items, which stay in the context, as they will be shown. */
  kept: Item[];
  window: number;
  /** What is worth its reading time. What the model needs to carry on may go past it, up to `limit`. */
  tokens: number;
  limit: number;
  size(text: string): number;
  /** The last request has been answered. */
  isRunOver: boolean;
  /** The name of the model's tool for finding what was left out, if it has one. */
  recallTool: string | undefined;
  workspace?: Workspace | undefined;
  /** Passages on a subject that the user asked to keep. */
  focus?: string[];
  pins?: Pin[];
  /** The files may have changed since, on the branch that the user goes to. */
  isOtherBranch?: boolean;
  /** Room that is left over goes to the latest tool output. */
  fillsUp?: boolean;
}
