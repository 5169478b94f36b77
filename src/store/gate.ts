import { HookonceError } from '../common/errors.ts';

const MAX_WAIT_MS = 30_000;

/** Lets a fixed number of callers in at a time, first come first served. The others wait here, not in the pool. */
export class Gate {
  #free: number;
  readonly #waiting = new Set<() => void>();

  constructor(places: number) {
    this.#free = places;
  }

  async through<T>(work: () => Promise<T>): Promise<T> {
    if (this.#free > 0) this.#free--;
    else await this.#wait();
    try {
      return await work();
    } finally {
      const [next] = this.#waiting;
      if (next) next();
      else this.#free++;
    }
  }

  #wait(): Promise<void> {
    return new Promise((resolve, reject) => {
      const enter = () => {
        clearTimeout(timer);
        this.#waiting.delete(enter);
        resolve();
      };
      const timer = setTimeout(() => {
        this.#waiting.delete(enter);
        const problem = `No database connection came free in ${MAX_WAIT_MS} ms. Shorten the handlers or enlarge the pool.`;
        reject(new HookonceError('overloaded', problem));
      }, MAX_WAIT_MS);
      this.#waiting.add(enter);
    });
  }
}
