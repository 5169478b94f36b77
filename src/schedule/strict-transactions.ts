import { setTimeout as sleep } from 'node:timers/promises';
import { within } from '../common/deadline.ts';
import { PendingSet } from '../common/pending-set.ts';

const MAX_PAUSE_MS = 250;

/** How long a rerun waits for a slow handler before it runs beside it. */
const MAX_WAIT_MS = 1000;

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
    // The transaction has lost while alone, so its rival is in another process. A random pause separates the two.
    if (reruns > 1) await sleep(Math.random() * Math.min(5 * 2 ** reruns, MAX_PAUSE_MS));
    const othersEnded = Promise.all([this.#lastRerun, within(MAX_WAIT_MS, this.#running.settled())]);
    const result = othersEnded.then(transaction);
    const ended: Promise<void> = othersEnded
      .then(() => within(MAX_WAIT_MS, Promise.allSettled([result])))
      .then(() => {
        if (this.#lastRerun === ended) this.#lastRerun = undefined;
      });
    this.#lastRerun = ended;
    return result;
  }
}
