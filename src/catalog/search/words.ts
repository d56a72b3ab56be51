import { stem } from "porter2";

const STOP_WORDS = new Set(
  `a about after all also am an and any are as at be been before being but by can could did do does doing for from had has
  have having he her here him his how i if in into is it its just let like me might more most my need no not of on once only
  or other our out over own please same shall she should so some such than that the their them then there these they this
  those through to too us very want was we were what when where which while who whom why will with would you your s t d m ll re ve`.split(
    /\s+/,
  ),
);

/** Scripts written without spaces, or with endings fused to the word. Pairs of characters stand for their words. */
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}ー`;
const RUN = new RegExp(String.raw`([${UNSPACED}]+)|[[\p{L}\p{N}\p{M}]--[${UNSPACED}]]+`, "gv");
const ASCII_RUN = /[a-z0-9]+/g;

function fold(text: string): string {
  const lower = text.toLowerCase();
  return /^\p{ASCII}*$/u.test(lower)
    ? lower
    : lower
        .normalize("NFKD")
        .replace(/[\u0300-\u036f]/g, "")
        .normalize("NFC");
}

/** Lower-case words without accents, split at camelCase and punctuation, in any language. */
export function wordsOf(text: string): string[] {
  const folded = fold(text.replace(/([a-z\d])(?=[A-Z])|([A-Z])(?=[A-Z][a-z]{2})/g, "$1$2 "));
  const words: string[] = [];
  for (const [run, unspaced] of folded.matchAll(/^\p{ASCII}*$/u.test(folded) ? ASCII_RUN : RUN)) {
    if (unspaced && run.length > 2) for (let at = 0; at < run.length - 1; at++) words.push(run.slice(at, at + 2));
    else if (!STOP_WORDS.has(run)) words.push(run);
  }
  return words;
}

export function stemOf(word: string): string {
  return word.length > 2 && word.length < 40 && /^[a-z]+$/.test(word) ? stem(word) : word;
}
