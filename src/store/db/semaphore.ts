import { HookonceError } from '../../common/errors.ts';

export const MAX_CONNECTION_WAIT_MS = 30_000;

export function overloaded(): HookonceError {
  const problem = `No database connection came free in ${MAX_CONNECTION_WAIT_MS} ms.`;
  return new HookonceError('overloaded', `${problem} Shorten the handlers or enlarge the pool.`);
}

/**
 * Highest first. `spare` may use a spare permit: it is for a short statement that cannot wait for a handler to end.
 * `vital` is for storing an event that will never be sent again. `urgent` is for the worker, whose leases are running out.
 */
const PRIORITIES = ['spare', 'vital', 'urgent', 'normal'] as const;

export type Priority = (typeof PRIORITIES)[number];

/** Limits how many callers use the pool at once. The others wait here, by priority and then in order of arrival. */
export class Semaphore {
  /** Negative while a spare permit is in use. */
  #free: number;
  readonly #spare: number;
  readonly #waiting = new Map(PRIORITIES.map((priority) => [priority, new Set<() => void>()]));

  constructor(permits: number, spare = 0) {
    this.#free = permits;
    this.#spare = spare;
  }

  async run<T>(priority: Priority, work: () => Promise<T>): Promise<T> {
    if (!this.#tryAcquire(priority)) await waitIn(this.#waiting.get(priority) as Set<() => void>);
    try {
      return await work();
    } finally {
      this.#release();
    }
  }

  #tryAcquire(priority: Priority): boolean {
    const isFree = this.#free + (priority === 'spare' ? this.#spare : 0) > 0;
    if (isFree) this.#free--;
    return isFree;
  }

  #release(): void {
    this.#free++;
    for (const [priority, [next]] of this.#waiting) {
      if (!next) continue;
      if (this.#tryAcquire(priority)) next();
      return;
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
      reject(overloaded());
    }, MAX_CONNECTION_WAIT_MS);
    queue.add(enter);
  });
}
