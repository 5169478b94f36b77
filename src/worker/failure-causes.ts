import { createHash } from 'node:crypto';
import type { Cause } from '../store/admin/alert-groups.ts';

/** How many failures with one cause get an alert each. */
const SINGLE_ALERTS = 5;

/** Past this many causes for one subject, further errors are treated as having one cause. */
const MAX_CAUSES = 100;
const ANY_OTHER_ERROR = '*';

/** Each word costs a hash, and in some scripts each character is a word. */
const MAX_WORDS = 100;

const WORD = /[^\s"'`()<>[\]{},;:=]+/g;

/** In scripts that put no spaces around a number, each character is taken as a word. */
const UNSPACED =
  /[\p{scx=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/gu;

/** A whole error such as `CARD_DECLINED_51`, whose words are joined by punctuation. */
const JOINED_WORDS = /^[^\s@/]+$/;

/** A number, an address, a path, or an id such as `cus_AbCdEf`. */
const VARIES = /[\d@/]|[a-z]_[a-z]*[A-Z]/;

/** A 401 and a 422 are different causes, so a number is kept where a status would stand. */
const STATUS = /^\d{3}\.?$/;
const BEFORE_STATUS = /(?:^|: |(?:http|smtp|status|code|answered|returned|responded|with)\W{1,3}|\()$/i;

const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');

/** An error may name a person, and a pattern is stored, so it has only a short hash of each word. */
function patternOf(error: string): string {
  const spaced = JOINED_WORDS.test(error) ? error.replace(/[-_.|]/g, ' ') : error;
  return wordsOf(spaced.replace(UNSPACED, ' $& '))
    .slice(0, MAX_WORDS)
    .map((word) => sha256(word).slice(0, 8))
    .join(' ');
}

/** An error's words, with `#` for each run of those that differ between failures with one cause. */
function wordsOf(error: string): string[] {
  const words: string[] = [];
  for (const { 0: word, index } of error.matchAll(WORD)) {
    const isStatus = STATUS.test(word) && BEFORE_STATUS.test(error.slice(Math.max(0, index - 16), index));
    if (isStatus || !VARIES.test(word)) words.push(word);
    else if (words.at(-1) !== '#') words.push('#');
  }
  return words;
}

/** The recent causes of one subject's failures. Decides which failures get an alert, and which are only counted. */
export class FailureCauses {
  /** The causes that the added errors have matched. */
  readonly seen: Set<Cause> = new Set();
  readonly #subject: string;
  /** By pattern. */
  readonly #causes = new Map<string, { readonly cause: Cause; readonly words: ReadonlySet<string> }>();
  /** How many of the patterns have each word. */
  readonly #wordCounts = new Map<string, number>();

  constructor(subject: string, known: readonly Cause[]) {
    this.#subject = subject;
    for (const cause of known) this.#remember(cause);
  }

  add(error: string): { readonly cause: Cause; readonly isCounted: boolean } {
    const pattern = patternOf(error);
    const similar = this.#causes.has(pattern) ? [] : this.#findSimilar(pattern);
    if (similar.length >= SINGLE_ALERTS) {
      for (const cause of similar) this.seen.add(cause);
      // Every batch and process must pick the same one, or the flood would have several counts at once.
      return { cause: similar.reduce((least, cause) => (cause.id < least.id ? cause : least)), isCounted: true };
    }

    const hasRoom = this.#causes.has(pattern) || this.#causes.size < MAX_CAUSES;
    const cause = this.#causeWith(hasRoom ? pattern : ANY_OTHER_ERROR);
    this.seen.add(cause);
    const isCounted = cause.alerted >= SINGLE_ALERTS;
    if (!isCounted) cause.alerted++;
    return { cause, isCounted };
  }

  /**
   * A name looks like any other word, so only several errors can show that it varies. A pattern joins the earlier ones
   * if it has half of their words, and lacks none that they have in common.
   */
  #findSimilar(pattern: string): Cause[] {
    const own = new Set(pattern.split(' '));
    const similar = [...this.#causes.values()].filter(({ cause, words }) => {
      // A cause that has gone quiet is no sign of a flood.
      if (cause.alerted === 0) return false;
      const lacking = [...words].filter((word) => !own.has(word));
      const lacksCommonWord = lacking.some((word) => (this.#wordCounts.get(word) ?? 0) >= SINGLE_ALERTS);
      return !lacksCommonWord && 2 * (words.size - lacking.length) >= Math.max(words.size, own.size);
    });
    return similar.map(({ cause }) => cause);
  }

  #causeWith(pattern: string): Cause {
    const known = this.#causes.get(pattern);
    if (known) return known.cause;
    const id = sha256(`${this.#subject}\n${pattern}`);
    return this.#remember({ id, subject: this.#subject, pattern, alerted: 0, ageMs: 0 });
  }

  #remember(cause: Cause): Cause {
    const words = new Set(cause.pattern.split(' '));
    this.#causes.set(cause.pattern, { cause, words });
    for (const word of words) this.#wordCounts.set(word, (this.#wordCounts.get(word) ?? 0) + 1);
    return cause;
  }
}
