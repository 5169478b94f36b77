import { ignore } from '../common/errors.ts';
import { errorFields, type Logger } from '../common/log.ts';

const POLL_MS = 1000;

/** One kind of background work. */
export interface Chore<Item> {
  /** For the log: "events", say. */
  readonly name: string;
  readonly concurrency: number;
  /** Leases up to `limit` due items. `drainStart` is the database's time when the drain began, in a drain. */
  take(limit: number, drainStart: string | undefined): Promise<Item[]>;
  /** If this rejects, or the process dies, the item comes due again when its lease ends. */
  run(item: Item): Promise<void>;
}

/** Does one chore, with bounded concurrency, either continuously or until nothing is due. */
export class Lane<Item> {
  readonly #chore: Chore<Item>;
  readonly #log: Logger;
  readonly #running = new Set<Promise<void>>();
  #filled: Promise<unknown> = Promise.resolve();
  #wake: () => void = ignore;

  constructor(chore: Chore<Item>, log: Logger) {
    this.#chore = chore;
    this.#log = log;
  }

  /** Looks for work now instead of at the next poll. */
  wake(): void {
    this.#wake();
  }

  /** Works until `stop` fires, whenever `check` passes. Never rejects: what fails is tried again at the next poll. */
  async serve(stop: AbortSignal, check: () => Promise<void>): Promise<void> {
    const wake = () => this.wake();
    stop.addEventListener('abort', wake, { once: true });
    // A lasting problem is logged once, not at every poll.
    let lastProblem: unknown;
    while (!stop.aborted) {
      // Made before looking, so that a wake-up during the look is not missed.
      const woken = new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      try {
        await check();
        if (!stop.aborted) await this.#fill(undefined);
        lastProblem = undefined;
      } catch (error) {
        const fields = errorFields(error);
        const problem = fields.code ?? fields.error;
        if (problem !== lastProblem)
          this.#log.error(fields, `The worker cannot look for ${this.#chore.name}, for now.`);
        lastProblem = problem;
      }
      const poll = setTimeout(wake, POLL_MS);
      await woken;
      clearTimeout(poll);
    }
  }

  /** Resolves once nothing is running and nothing is due. */
  async drain(drainStart?: string): Promise<void> {
    try {
      while (!(await this.#fill(drainStart))) {
        if (this.#running.size > 0) await Promise.race(this.#running);
      }
    } finally {
      await this.settled();
    }
  }

  /** Resolves when the work that is under way now has ended. */
  async settled(): Promise<void> {
    await this.#filled;
    await Promise.all(this.#running);
  }

  /** Starts as many items as there is room for, one fill at a time. Resolves to whether the lane is out of work. */
  #fill(drainStart: string | undefined): Promise<boolean> {
    const filled = this.#filled.then(async () => {
      const busy = this.#running.size;
      if (busy >= this.#chore.concurrency) return false;
      const items = await this.#chore.take(this.#chore.concurrency - busy, drainStart);
      for (const item of items) this.#start(item);
      return busy === 0 && items.length === 0;
    });
    this.#filled = filled.catch(ignore);
    return filled;
  }

  #start(item: Item): void {
    const running = this.#chore
      .run(item)
      .catch((error: unknown) => {
        this.#log.error(
          errorFields(error),
          `The worker could not finish one of its ${this.#chore.name}. It will be taken again.`,
        );
      })
      .then(() => {
        this.#running.delete(running);
        this.wake();
      });
    this.#running.add(running);
  }
}
