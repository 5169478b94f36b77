import { setTimeout as sleep } from 'node:timers/promises';
import { within } from '../common/deadline.ts';

/** A waiter looks once out of turn after this long, since a duplicate or a taken `once` key needs no lock. */
const FIRST_LOOK_MS = 250;
const FIRST_PAUSE_MS = 20;
const MAX_PAUSE_MS = 200;

/** For each kind of outcome that is worth waiting out, how long to wait from the start. */
export type Patience<T extends { kind: string }> = Readonly<Partial<Record<T['kind'], number>>>;

/**
 * Waits for locks with no connection held. Attempts of this process take turns in the order in which they came; one in
 * another process is waited for by asking again. This only saves work: the database's locks are what exclude.
 */
export class LockQueue {
  readonly #lastInLine = new Map<string, Promise<unknown>>();

  /** Resolves to the first outcome that is not worth waiting out, or to the last one. */
  run<T extends { kind: string }>(
    locks: readonly string[],
    patience: NoInfer<Patience<T>>,
    attempt: () => Promise<T>,
  ): Promise<T> {
    if (locks.length === 0) return persist(undefined, patience, attempt);
    const others = locks.flatMap((lock) => this.#lastInLine.get(lock) ?? []);
    const turn = others.length > 0 ? Promise.all(others) : undefined;
    const outcome = persist(turn, patience, attempt);

    // Each joins all of its lines at once, so two can never wait for each other.
    void this.join(locks, Promise.allSettled([turn, outcome]));
    return outcome;
  }

  /** Puts `work`, which must not reject, last in line for each lock. Resolves when it has ended and left the lines. */
  join(locks: readonly string[], work: Promise<unknown>): Promise<void> {
    const passed: Promise<void> = work.then(() => {
      for (const lock of locks) if (this.#lastInLine.get(lock) === passed) this.#lastInLine.delete(lock);
    });
    for (const lock of locks) this.#lastInLine.set(lock, passed);
    return passed;
  }

  /** Resolves when all that is now in line for `lock` has passed, or is nothing if the lock is free. */
  lineFor(lock: string): Promise<unknown> | undefined {
    return this.#lastInLine.get(lock);
  }
}

async function persist<T extends { kind: string }>(
  turn: Promise<unknown[]> | undefined,
  patience: NoInfer<Patience<T>>,
  attempt: () => Promise<T>,
): Promise<T> {
  const start = performance.now();
  let ahead = turn && !(await within(FIRST_LOOK_MS, turn)) ? turn : undefined;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, MAX_PAUSE_MS)) {
    const outcome = await attempt();
    const leftMs = start + (patience[outcome.kind as T['kind']] ?? 0) - performance.now();
    if (leftMs <= 0) return outcome;
    // The jitter parts two processes that each take one of the other's locks.
    if (!ahead) await sleep(Math.min(pauseMs * (1 - Math.random() / 2), leftMs));
    else if (await within(leftMs, ahead)) ahead = undefined;
  }
}
