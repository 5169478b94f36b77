import { within } from './deadline.ts';
import { errorFields, type LogFields, type Logger } from './log.ts';
import { PendingSet } from './pending-set.ts';

/** How long a reply waits for the callbacks. A serverless host may freeze the process once it has replied. */
const REPLY_WAIT_MS = 1000;

/** How long they may hold up `stop`, from their start. */
const STOP_WAIT_MS = 5000;

/** The `afterCommit` callbacks of one run that has committed. */
export interface Callbacks {
  readonly about: LogFields;
  readonly works: readonly (() => unknown)[];
}

/** Runs `afterCommit` callbacks, with no connection or lock held. */
export class AfterCommit {
  readonly #log: Logger;
  readonly #pending = new PendingSet();

  constructor(log: Logger) {
    this.#log = log;
  }

  /** Resolves when they have ended, or have had a second or `maxWaitMs`. Never rejects. */
  async run(callbacks: Callbacks, maxWaitMs: number = REPLY_WAIT_MS): Promise<void> {
    const running = this.#pending.add(within(STOP_WAIT_MS, this.#runInOrder(callbacks)));
    await within(Math.min(maxWaitMs, REPLY_WAIT_MS), running);
  }

  settled(): Promise<void> {
    return this.#pending.settled();
  }

  async #runInOrder({ about, works }: Callbacks): Promise<void> {
    for (const work of works) {
      try {
        await work();
      } catch (error) {
        this.#log.error({ ...about, ...errorFields(error) }, 'An afterCommit callback failed. The commit stands.');
      }
    }
  }
}
