import { setTimeout as sleep } from 'node:timers/promises';
import { withDeadline } from '../common/deadline.ts';
import { HookonceError, ignore } from '../common/errors.ts';
import { acquireNamedLease, releaseNamedLease } from '../store/admin/marks.ts';
import {
  type Cutoff,
  deleteOldRows,
  dropPayloadsIfUnchanged,
  findOldPayloads,
  PRUNABLE_EVENTS,
  PRUNABLE_MESSAGES,
  type Prunable,
  type RowVersion,
} from '../store/admin/retention.ts';
import type { Database } from '../store/db/database.ts';
import { databaseTime } from '../store/db/query.ts';
import { periodicTask } from './periodic.ts';
import type { Task } from './poller.ts';

export interface Ages {
  /** How long a payload is kept after its event or message is settled. Default: 30 days. */
  readonly payloadMs: number;
  /** How long its id is kept. A delivery that comes later runs again. Default: `Infinity`. */
  readonly idMs: number;
}

export interface PruneCounts {
  /** Rows that lost their payload. */
  readonly payloads: number;
  /** Rows that were deleted. */
  readonly ids: number;
}

export interface Pruned {
  readonly events: PruneCounts;
  readonly messages: PruneCounts;
}

/** Is given whole rows of that table. */
export type ArchiveRows = (table: Prunable['name'], rows: readonly RowVersion[], signal: AbortSignal) => unknown;

const MIN_EVERY_MS = 1000;
const MAX_EVERY_MS = 60_000;
const ARCHIVE_LEASE = 'archive';
const LEASE_MARGIN_MS = 15_000;
const LEASE_POLL_MS = 200;

type Batch = { readonly table: Prunable['name']; readonly of: keyof PruneCounts; readonly count: number } | 'busy';

/** Removes old payloads and ids, one small batch in each transaction. A crash loses nothing: it may archive a row twice. */
export class Pruner {
  readonly #db: Database;
  readonly #archive: ArchiveRows | undefined;
  readonly #timeoutMs: number;

  constructor(db: Database, archive: ArchiveRows | undefined, timeoutMs: number) {
    this.#db = db;
    this.#archive = archive;
    this.#timeoutMs = timeoutMs;
  }

  async prune(ages: Ages): Promise<Pruned> {
    const pruned = { events: { payloads: 0, ids: 0 }, messages: { payloads: 0, ids: 0 } };
    for await (const batch of this.#batches(ages)) {
      if (batch === 'busy') await sleep(LEASE_POLL_MS);
      else pruned[batch.table][batch.of] += batch.count;
    }
    return pruned;
  }

  /** One batch at a time, so that `stop` and a drain's budget wait for no more. */
  task(ages: Ages): Task<true> {
    const everyMs = Math.max(MIN_EVERY_MS, Math.min(ages.payloadMs, ages.idMs, MAX_EVERY_MS));
    let round: AsyncGenerator<Batch> | undefined;
    return periodicTask('pruning', everyMs, async () => {
      const current = round ?? this.#batches(ages);
      round = undefined;
      const { done, value } = await current.next();
      if (!done && value !== 'busy') round = current;
      return round !== undefined;
    });
  }

  /** Ages count from the start, so that this ends however fast events arrive. */
  async *#batches({ payloadMs, idMs }: Ages): AsyncGenerator<Batch> {
    const payloadAgeMs = Math.min(payloadMs, idMs);
    if (payloadAgeMs === Number.POSITIVE_INFINITY) return;
    const from = await this.#db.run(databaseTime);
    for (const table of [PRUNABLE_EVENTS, PRUNABLE_MESSAGES]) {
      for (;;) {
        const count = await this.#dropPayloads(table, { from, ageMs: payloadAgeMs });
        if (count === 'none') break;
        yield count === 'busy' ? count : { table: table.name, of: 'payloads', count };
      }
      while (idMs !== Number.POSITIVE_INFINITY) {
        const count = await this.#db.run(deleteOldRows(table, { from, ageMs: idMs }));
        if (count === 0) break;
        yield { table: table.name, of: 'ids', count };
      }
    }
  }

  async #dropPayloads(table: Prunable, cutoff: Cutoff): Promise<number | 'none' | 'busy'> {
    const db = this.#db;
    const archive = this.#archive;
    // One process at a time, or each would archive the same rows.
    const lease = archive && (await db.run(acquireNamedLease(ARCHIVE_LEASE, this.#timeoutMs + LEASE_MARGIN_MS)));
    if (lease === null) return 'busy';
    try {
      const rows = await db.run(findOldPayloads(table, cutoff, archive !== undefined));
      if (rows.length === 0) return 'none';
      if (archive) await this.#handOver((signal) => archive(table.name, rows, signal));
      return await db.run(dropPayloadsIfUnchanged(table, rows));
    } finally {
      if (lease) await db.run(releaseNamedLease(ARCHIVE_LEASE, lease)).catch(ignore);
    }
  }

  async #handOver(archive: (signal: AbortSignal) => unknown): Promise<void> {
    try {
      await withDeadline(this.#timeoutMs, `it timed out after ${this.#timeoutMs} ms`, archive);
    } catch (cause) {
      throw new HookonceError('archive_failed', 'retention.archive failed, so its rows were not pruned', { cause });
    }
  }
}
