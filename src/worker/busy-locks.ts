import type { Blocked, Outcome, Place } from '../attempt/job.ts';
import { hasRested, type Shift } from './poller.ts';

const PAUSE_MS = 500;

/**
 * The locks that this worker is using, or has just found in other hands. Events that need one are left in the queue, so
 * that a long line for one key takes up one of the worker's places at most, and other keys go on.
 */
export class BusyLocks {
  readonly #inUse = new Map<string, { readonly place: Place; users: number }>();
  readonly #refusedAt = new Map<string, number>();
  #refusals = 0;

  /** How often a lock has been found in other hands. */
  get refusals(): number {
    return this.#refusals;
  }

  list(shift: Shift): string[] {
    for (const [lock, at] of this.#refusedAt) if (hasRested(at, PAUSE_MS, shift)) this.#refusedAt.delete(lock);
    return [...this.#inUse.keys(), ...this.#refusedAt.keys()];
  }

  /** The events of one place, which are a batch, share their locks. */
  find(locks: readonly string[], place: Place): string | undefined {
    return locks.find((lock) => (this.#inUse.get(lock)?.place ?? place) !== place || this.#refusedAt.has(lock));
  }

  async use(
    locks: readonly string[],
    place: Place,
    attempt: () => Promise<Outcome | Blocked>,
  ): Promise<Outcome | Blocked> {
    for (const lock of locks) this.#inUse.set(lock, { place, users: (this.#inUse.get(lock)?.users ?? 0) + 1 });
    const outcome = await attempt().finally(() => {
      for (const lock of locks) {
        const use = this.#inUse.get(lock);
        if (use && --use.users === 0) this.#inUse.delete(lock);
      }
    });
    // What a slow batch has left over waits for no lock.
    if (outcome.kind === 'blocked' && outcome.lock !== place.name) {
      this.#refusedAt.set(outcome.lock, performance.now());
      this.#refusals++;
    }
    return outcome;
  }

  /** Lets the locks that were in other hands be tried again. */
  forgetRefusals(): void {
    this.#refusedAt.clear();
  }
}
