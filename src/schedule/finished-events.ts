import type { Database } from '../store/db/database.ts';
import { findFinished } from '../store/events/arrivals.ts';
import { type EventState, isFinished } from '../store/events/event.ts';
import type { Routed } from '../routing/create-job.ts';
import { Groups } from './coalescer.ts';
import type { Outcome } from '../attempt/job.ts';

/**
 * Answers duplicates with a read, many to a query. To a new event that read is a wasted round trip, so it is made only
 * from when a claim finds a duplicate until a read finds none. This only saves work: the claim finds them all the same.
 */
export class FinishedEvents {
  readonly #reads: Groups<EventState | null>;
  #areArriving = false;

  constructor(db: Database) {
    this.#reads = new Groups(db, async (slot, members) => {
      const rows = await slot.run(findFinished(members.map(({ event }) => event)));
      this.#areArriving = rows.some((row) => row !== null);
      return rows.map((row) => row && { status: row[0], reason: row[1], result: row[2] });
    });
  }

  get areArriving(): boolean {
    return this.#areArriving;
  }

  find(routed: Routed): Promise<EventState | null> {
    return this.#reads.join(routed);
  }

  note(outcome: Outcome): void {
    if (outcome.kind === 'duplicate' && isFinished(outcome.state)) this.#areArriving = true;
  }
}
