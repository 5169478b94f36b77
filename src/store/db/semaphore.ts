import { HookonceError } from '../../common/errors.ts';

const MAX_WAIT_MS = 30_000;
const OVERLOADED = `No database connection came free in ${MAX_WAIT_MS} ms. Shorten the handlers or enlarge the pool.`;

/**
 * `vital` is for storing an event that will never be sent again. `urgent` is for the worker's few writes and attempts,
 * whose leases are running out.
 */
export type Priority = 'vital' | 'urgent' | 'normal';

/** Lets a fixed number of callers in at a time, first come first served. The others wait here, not in the pool. */
export class Gate {
  #free: number;
  readonly #waiting: Record<Priority, Set<() => void>> = { vital: new Set(), urgent: new Set(), normal: new Set() };

  constructor(places: number) {
    this.#free = places;
  }

  async through<T>(priority: Priority, work: () => Promise<T>): Promise<T> {
    if (this.#free > 0) this.#free--;
    else await waitIn(this.#waiting[priority]);
    try {
      return await work();
    } finally {
      const { vital, urgent, normal } = this.#waiting;
      const [next] = vital.size > 0 ? vital : urgent.size > 0 ? urgent : normal;
      if (next) next();
      else this.#free++;
    }
  }
}

function waitIn(queue: Set<() => void>): Promise<void> {
  return new Promise((resolve, reject) => {
    const enter = () => {
      clearTimeout(timer);
      queue.delete(enter);
      resolve();
    };
    const timer = setTimeout(() => {
      queue.delete(enter);
      reject(new HookonceError('overloaded', OVERLOADED));
    }, MAX_WAIT_MS);
    queue.add(enter);
  });
}
