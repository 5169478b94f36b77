import { setTimeout as sleep } from 'node:timers/promises';
import { within } from '../common/deadline.ts';
import { PendingSet } from '../common/pending-set.ts';
import { isConflict } from '../common/sql-state.ts';
import { RunAgain } from '../guard/failure.ts';
import type { Isolation } from '../guard/isolation.ts';
import type { HandlerNeeds } from '../guard/statement-runner.ts';

const MAX_RERUNS = 3;
const MAX_STRICT_RERUNS = 10;
const MAX_PAUSE_MS = 250;

/** How long a rerun waits for a slow handler before it runs beside it. */
const MAX_WAIT_MS = 1000;

/** A handler can turn out to need savepoints, and a stricter isolation level. */
const MAX_DISCOVERIES = 2;

/**
 * Runs a transaction again after a deadlock or a serialization failure, before that counts as a failure. A run that only
 * showed what its handler needs is repeated too.
 */
export async function rerunConflicts<T>(
  transaction: (isolation: Isolation) => Promise<T>,
  handler?: { readonly needs: HandlerNeeds; readonly strict: StrictTransactions },
): Promise<T> {
  for (let reruns = 0, discoveries = 0; ; ) {
    const isolation = handler?.needs.isolation ?? 'read committed';
    const strict = isolation === 'read committed' ? undefined : handler?.strict;
    try {
      return await (strict ? strict.run(() => transaction(isolation), reruns) : transaction(isolation));
    } catch (error) {
      if (error instanceof RunAgain && discoveries++ < MAX_DISCOVERIES) continue;
      if (!isConflict(error) || reruns++ >= (strict ? MAX_STRICT_RERUNS : MAX_RERUNS)) throw error;
    }
  }
}

/**
 * A consumer's transactions above READ COMMITTED. Conflicts are routine there: between any two events that write one
 * row, and at SERIALIZABLE even two whose ids share an index page. So a rerun goes alone, and new runs wait for it.
 */
export class StrictTransactions {
  readonly #running = new PendingSet();
  #lastRerun: Promise<void> | undefined;

  async run<T>(transaction: () => Promise<T>, reruns: number): Promise<T> {
    if (reruns === 0) {
      while (this.#lastRerun) await this.#lastRerun;
      return this.#running.add(transaction());
    }
    // It has lost while alone, so the rival is in another process. A random pause parts the two.
    if (reruns > 1) await sleep(Math.random() * Math.min(5 * 2 ** reruns, MAX_PAUSE_MS));
    const turn = Promise.all([this.#lastRerun, within(MAX_WAIT_MS, this.#running.settled())]);
    const result = turn.then(transaction);
    const passed: Promise<void> = turn
      .then(() => within(MAX_WAIT_MS, Promise.allSettled([result])))
      .then(() => {
        if (this.#lastRerun === passed) this.#lastRerun = undefined;
      });
    this.#lastRerun = passed;
    return result;
  }
}
