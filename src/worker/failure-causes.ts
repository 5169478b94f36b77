import { createHash } from 'node:crypto';
import type { Cause } from '../store/admin/alert-groups.ts';
import { storableText } from '../store/db/text.ts';

/** How many failures with one cause get an alert each. */
const SINGLE_ALERTS = 5;

/** Past this many causes for one subject, further errors are treated as having one cause. */
const MAX_CAUSES = 100;
const ANY_OTHER_ERROR = '*';

const WORD = /[^\s"'`()<>[\]{},;:=]+/g;

/** A number, an address, a path, or an id such as `cus_AbCdEf`. */
const VARIES = /[\d@/]|[a-z]_[a-z]*[A-Z]/;

/** A 401 and a 422 are different causes, so a number is kept where a status would stand. */
const STATUS = /^\d{3}\.?$/;
const BEFORE_STATUS = /(?:^|: |(?:http|smtp|status|code|answered|returned|responded|with)\W{1,3}|\()$/i;

/** An error's words, with `#` for each run of those that differ between failures with one cause. */
function patternOf(error: string): string {
  const words: string[] = [];
  for (const { 0: word, index } of error.matchAll(WORD)) {
    const isStatus = STATUS.test(word) && BEFORE_STATUS.test(error.slice(Math.max(0, index - 16), index));
    if (isStatus || !VARIES.test(word)) words.push(word);
    else if (words.at(-1) !== '#') words.push('#');
  }
  return storableText(words.join(' '));
}

/** The recent causes of one subject's failures. Decides which failures get an alert, and which are only counted. */
export class FailureCauses {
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
    const similar = this.#causes.has(pattern) ? undefined : this.#findSimilar(pattern);
    if (similar) return { cause: similar, isCounted: true };

    const hasRoom = this.#causes.has(pattern) || this.#causes.size < MAX_CAUSES;
    const cause = this.#causeWith(hasRoom ? pattern : ANY_OTHER_ERROR);
    const isCounted = cause.alerted >= SINGLE_ALERTS;
    if (!isCounted) cause.alerted++;
    return { cause, isCounted };
  }

  /**
   * A name looks like any other word, so only several errors can show that it varies. A pattern joins the earlier ones
   * if it has half of their words, and lacks none that they have in common.
   */
  #findSimilar(pattern: string): Cause | undefined {
    const own = new Set(pattern.split(' '));
    const similar = [...this.#causes.values()].filter(({ words }) => {
      const lacking = [...words].filter((word) => !own.has(word));
      const lacksCommonWord = lacking.some((word) => (this.#wordCounts.get(word) ?? 0) >= SINGLE_ALERTS);
      return !lacksCommonWord && 2 * (words.size - lacking.length) >= Math.max(words.size, own.size);
    });
    if (similar.length < SINGLE_ALERTS) return undefined;
    // Every batch and process must pick the same one, or the flood would have several counts at once.
    return similar.map(({ cause }) => cause).reduce((least, cause) => (cause.id < least.id ? cause : least));
  }

  #causeWith(pattern: string): Cause {
    const known = this.#causes.get(pattern);
    if (known) return known.cause;
    const id = createHash('sha256').update(`${this.#subject}\n${pattern}`).digest('hex');
    return this.#remember({ id, subject: this.#subject, pattern, alerted: 0, ageMs: 0 });
  }

  #remember(cause: Cause): Cause {
    const words = new Set(cause.pattern.split(' '));
    this.#causes.set(cause.pattern, { cause, words });
    for (const word of words) this.#wordCounts.set(word, (this.#wordCounts.get(word) ?? 0) + 1);
    return cause;
  }
}
