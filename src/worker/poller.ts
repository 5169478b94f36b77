import { ignore } from '../common/errors.ts';
import { errorFields, type Logger } from '../common/log.ts';

const POLL_MS = 1000;

/** One call of `start` or `drain`. */
export interface Shift {
  /** No work is taken once this fires. */
  readonly end: AbortSignal;
  /** How many events may run at once. */
  readonly concurrency: number;
  /** When a drain began, by the database's clock and by `performance.now()`. It does no work a second time. */
  readonly drainStart?: { readonly database: string; readonly local: number };
}

/** One kind of background work. */
export interface Chore<Item> {
  /** For the log: "events", say. */
  readonly name: string;
  /** Default: the shift's. */
  readonly concurrency?: number;
  /** Leases up to `limit` due items. */
  take(limit: number, shift: Shift): Promise<Item[]>;
  /** If this rejects, or the process dies, the item comes due again when its lease ends. */
  run(item: Item, shift: Shift): Promise<void>;
}

/** Whether something that was last tried at `triedAt` may be tried again: after a pause, or in the next drain. */
export function hasRested(triedAt: number, pauseMs: number, { drainStart }: Shift): boolean {
  return triedAt < (drainStart?.local ?? performance.now() - pauseMs);
}

/** Does one chore, with bounded concurrency, either continuously or until nothing is due. */
export class Lane<Item> {
  readonly #chore: Chore<Item>;
  readonly #log: Logger;
  readonly #running = new Set<Promise<void>>();
  readonly #sleepers = new Set<() => void>();
  #filled: Promise<unknown> = Promise.resolve();

  constructor(chore: Chore<Item>, log: Logger) {
    this.#chore = chore;
    this.#log = log;
  }

  /** Looks for work now instead of at the next poll. */
  wake(): void {
    for (const wake of this.#sleepers) wake();
  }

  /** Works until the shift ends, whenever `check` passes. Never rejects: what fails is tried again at the next poll. */
  async serve(shift: Shift, check: () => Promise<void>): Promise<void> {
    // A lasting problem is logged once, not at every poll.
    let lastProblem: unknown;
    await this.#repeat(shift, async () => {
      try {
        await check();
        await this.#fill(shift);
        lastProblem = undefined;
      } catch (error) {
        const fields = errorFields(error);
        const problem = fields.code ?? fields.error;
        const message = `The worker cannot look for ${this.#chore.name}, for now.`;
        if (problem !== lastProblem) this.#log.error(fields, message);
        lastProblem = problem;
      }
      return true;
    });
  }

  /** Works until nothing is running and nothing is due, or the shift ends. Resolves to whether there was any work. */
  async drain(shift: Shift): Promise<boolean> {
    let hadWork = false;
    try {
      await this.#repeat(shift, async () => {
        const hasWork = await this.#fill(shift);
        hadWork ||= hasWork;
        return hasWork;
      });
    } finally {
      await this.settled();
    }
    return hadWork;
  }

  /** Resolves when the work that is under way now has ended. */
  async settled(): Promise<void> {
    await this.#filled;
    await Promise.all(this.#running);
  }

  /** Calls `look` at each wake-up and each poll, for as long as it answers true. */
  async #repeat({ end }: Shift, look: () => Promise<boolean>): Promise<void> {
    let resume = ignore;
    const wake = () => resume();
    this.#sleepers.add(wake);
    end.addEventListener('abort', wake);
    try {
      while (!end.aborted) {
        // Made before looking, so that a wake-up during the look is not missed.
        const woken = new Promise<void>((resolve) => {
          resume = resolve;
        });
        if (!(await look())) return;
        const poll = setTimeout(wake, POLL_MS);
        await woken;
        clearTimeout(poll);
      }
    } finally {
      this.#sleepers.delete(wake);
      end.removeEventListener('abort', wake);
    }
  }

  /** Starts as many items as there is room for, one fill at a time. Resolves to whether the lane has work. */
  #fill(shift: Shift): Promise<boolean> {
    const filled = this.#filled.then(async () => {
      const busy = this.#running.size;
      const room = (this.#chore.concurrency ?? shift.concurrency) - busy;
      const items = room > 0 && !shift.end.aborted ? await this.#chore.take(room, shift) : [];
      for (const item of items) this.#start(item, shift);
      return busy + items.length > 0;
    });
    this.#filled = filled.catch(ignore);
    return filled;
  }

  #start(item: Item, shift: Shift): void {
    const running = this.#chore
      .run(item, shift)
      .catch((error: unknown) => {
        this.#log.error(errorFields(error), `The worker failed at ${this.#chore.name}, and will try again.`);
      })
      .then(() => {
        this.#running.delete(running);
        this.wake();
      });
    this.#running.add(running);
  }
}
