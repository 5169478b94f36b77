import { createHash, randomUUID } from 'node:crypto';
import { ignore } from '../common/errors.ts';
import { isDueAgain, type RunContext } from '../common/run-context.ts';
import { type Abilities, markWorkerSeen, markWorkerStopped } from '../store/admin/workers.ts';
import type { Database } from '../store/db/database.ts';
import type { Task } from './poller.ts';

const EVERY_MS = 20_000;
const STARTED_SEEN_MS = 60_000;

/** Long enough to span the gaps of a cron job that drains every few minutes. */
const DRAIN_SEEN_MS = 6 * 60_000;

/** Tells other processes what this worker can run. A receiver leaves an event to the worker only on that evidence. */
export class Heartbeat implements Task<true> {
  readonly name = 'reporting that it is running';
  readonly #db: Database;
  readonly #abilities: () => Abilities;
  readonly #id = randomUUID();
  /** The last report of each start and drain. */
  readonly #reports = new WeakMap<RunContext, { readonly at: number; readonly text: string }>();

  constructor(db: Database, abilities: () => Abilities) {
    this.#db = db;
    this.#abilities = abilities;
  }

  /** A handler that is registered after `start` is reported at the next poll. */
  async *take(running: ReadonlySet<true>, context: RunContext): AsyncIterable<true> {
    const last = this.#reports.get(context);
    const isDue = last?.text !== JSON.stringify(this.#abilities()) || isDueAgain(last.at, EVERY_MS, context);
    if (isDue && running.size === 0) yield true;
  }

  async run(_: true, context: RunContext): Promise<void> {
    const abilities = this.#abilities();
    const text = JSON.stringify(abilities);
    // A write that fails is tried again in about a second.
    this.#reports.set(context, { at: performance.now() - (context.drainStart ? 0 : EVERY_MS - 1000), text });
    // Each drain may be a new process, so drains of the same code share a row.
    const id = context.drainStart ? createHash('sha256').update(text).digest('hex') : this.#id;
    await this.#db.run(markWorkerSeen(id, abilities, context.drainStart ? DRAIN_SEEN_MS : STARTED_SEEN_MS), 'urgent');
    this.#reports.set(context, { at: performance.now(), text });
  }

  /** Never rejects: a row that is left runs out by itself. */
  async reportStopped(): Promise<void> {
    await this.#db.run(markWorkerStopped(this.#id), 'spare').catch(ignore);
  }
}
