import { within } from '../common/deadline.ts';
import { HookonceError } from '../common/errors.ts';
import { PendingSet } from '../common/pending-set.ts';
import { CRASHES_TO_SUSPECT, type Leased } from '../store/db/leases.ts';

const MAX_CRASHES_ALONE = 2;

/** How long a suspect holds the process up while waiting for other work to end. */
const MAX_WAIT_MS = 10_000;

/**
 * When workers keep dying, any event or message that they held may be the cause. Each such suspect is run with nothing
 * else in the process, so that a further death has one cause, and its neighbours are never blamed.
 */
export class Quarantine {
  readonly #others = new PendingSet();
  readonly #suspects = new PendingSet();

  /** While it is, no new work should start. */
  get isOccupied(): boolean {
    return this.#suspects.size > 0;
  }

  /** Makes suspects wait for work that is not the worker's. */
  watch<T>(work: Promise<T>): Promise<T> {
    return this.#others.add(work);
  }

  /**
   * Runs a leased row: at once, or after the suspects, or, if it is one, alone. `markAlone` records that a death from here on is that row's doing. One that is still
   * waiting when `stop` fires is left to its lease.
   */
  run(row: Leased, stop: AbortSignal, markAlone: () => Promise<unknown>, work: () => Promise<void>): Promise<void> {
    if (row.crashes < CRASHES_TO_SUSPECT) {
      if (!this.isOccupied) return this.#others.add(work());
      return this.#suspects.settled().then(() => (stop.aborted ? undefined : this.run(row, stop, markAlone, work)));
    }
    const alone = this.#suspects.settled().then(async () => {
      await within(MAX_WAIT_MS, this.#others.settled());
      if (stop.aborted) return;
      if (this.#others.size === 0) await markAlone();
      await work();
    });
    return this.#suspects.add(alone);
  }
}

/** The error with which to fail a row that keeps killing its workers, if it is one. */
export function crashVerdict({ crashes }: Leased): HookonceError | undefined {
  if (crashes < CRASHES_TO_SUSPECT + MAX_CRASHES_ALONE) return undefined;
  const problem = `${crashes} workers in a row died or lost the database, the last ${MAX_CRASHES_ALONE} while running only this.`;
  return new HookonceError('crashed', `${problem} Look in their logs for an uncaught error or a lack of memory.`);
}
