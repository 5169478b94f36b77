import { within } from '../common/deadline.ts';
import { errorFields, type LogFields, type Logger } from '../common/log.ts';
import { PendingSet } from '../common/pending-set.ts';
import type { Effect } from '../attempt/run-handler.ts';

/** How long a reply waits for the callbacks. A serverless host may freeze the process once it has replied. */
const REPLY_WAIT_MS = 1000;

/** How long they may hold up `stop`, from their start. */
const STOP_WAIT_MS = 5000;

/** The `afterCommit` callbacks of one run that has committed. */
export interface Callbacks {
  readonly about: LogFields;
  readonly works: readonly (() => unknown)[];
}

export function callbacksIn(effects: readonly Effect[], about: LogFields): Callbacks | undefined {
  const works = effects.flatMap(({ afterCommit }) => afterCommit ?? []);
  return works.length > 0 ? { about, works } : undefined;
}

/** Runs `afterCommit` callbacks, with no connection or lock held. */
export class AfterCommit {
  readonly #log: Logger;
  readonly #pending = new PendingSet();

  constructor(log: Logger) {
    this.#log = log;
  }

  /** Resolves when they have ended, or have had a second. Never rejects. */
  async run(callbacks: Callbacks): Promise<void> {
    await within(REPLY_WAIT_MS, this.#pending.add(within(STOP_WAIT_MS, this.#runInOrder(callbacks))));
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
