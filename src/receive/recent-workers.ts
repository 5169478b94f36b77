import { within } from '../common/deadline.ts';
import { errorFields, type Logger } from '../common/log.ts';
import { type Abilities, findSeenWorkers, type HandlerName, type SeenWorker } from '../store/admin/workers.ts';
import type { Database } from '../store/db/database.ts';
import type { ExtraRead } from '../store/db/transaction.ts';

const REFRESH_MS = 1000;

/** Knows whether a worker that was seen lately has a given handler, and so would run an event that is stored for it. */
export class RecentWorkers {
  readonly #db: Database;
  readonly #log: Logger;
  readonly #isWorker: () => boolean;
  #workers: (Abilities & { readonly until: number })[] = [];
  #answeredAt = Number.NEGATIVE_INFINITY;
  #lookup: Promise<void> | undefined;

  /** `isWorker` says whether this consumer's own worker is started. */
  constructor(db: Database, log: Logger, isWorker: () => boolean) {
    this.#db = db;
    this.#log = log;
    this.#isWorker = isWorker;
  }

  /** A read for an attempt to send with its claim. By the time that its reply is due, no connection may be free to ask. */
  prefetch(): ExtraRead<SeenWorker[]> | undefined {
    const isNeeded = performance.now() - this.#answeredAt >= REFRESH_MS && !this.#isWorker();
    return isNeeded ? { query: findSeenWorkers, onAnswer: (rows) => this.#keep(rows) } : undefined;
  }

  /** Goes by the last answer if the database gives none in `waitMs`. Never rejects. */
  async hasHandler({ source, pattern }: HandlerName, waitMs: number): Promise<boolean> {
    if (this.#isWorker()) return true;
    this.#lookup ??= this.#lookUp();
    await within(waitMs, this.#lookup);
    const running = this.#workers.filter(({ until }) => until > performance.now());
    return running.some(({ handlers }) => handlers.some((one) => one.source === source && one.pattern === pattern));
  }

  async settled(): Promise<void> {
    await this.#lookup;
  }

  async #lookUp(): Promise<void> {
    try {
      this.#keep(await this.#db.run(findSeenWorkers, 'spare'));
    } catch (error) {
      this.#log.debug(errorFields(error), 'The running workers could not be looked up.');
    }
    this.#lookup = undefined;
  }

  #keep(rows: readonly SeenWorker[]): void {
    const now = performance.now();
    this.#answeredAt = now;
    this.#workers = rows.map(({ abilities, msLeft }) => ({ ...JSON.parse(abilities), until: now + msLeft }));
  }
}
