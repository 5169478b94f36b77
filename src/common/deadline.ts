import { HookonceError } from './errors.ts';

/** Settles as `work` does, or rejects when `signal` aborts. Abandoned work never becomes an unhandled rejection. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abandon = () => reject(signal.reason);
    if (signal.aborted) abandon();
    else signal.addEventListener('abort', abandon, { once: true });
    const forget = () => signal.removeEventListener('abort', abandon);
    work.then(forget, forget);
    work.then(resolve, reject);
  });
}

/** Runs `work`, and gives up on it after `ms` with a `timeout` error that says `problem`. */
export async function withDeadline<T>(
  ms: number,
  problem: string,
  work: (signal: AbortSignal) => T | PromiseLike<T>,
): Promise<T> {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(new HookonceError('timeout', problem)), ms);
  try {
    return await untilAborted(Promise.resolve(work(deadline.signal)), deadline.signal);
  } finally {
    clearTimeout(timer);
  }
}

/** The value of `work` if it comes within `ms`, and otherwise `undefined`. */
export async function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(resolve, ms, undefined);
  });
  try {
    return await Promise.race([work, late]);
  } finally {
    clearTimeout(timer);
  }
}

/** A timer that does not keep the process alive. On a Workers runtime none does, and a timer has no `unref`. */
export function backgroundTimer(callback: () => void, ms: number): NodeJS.Timeout {
  const timer = setTimeout(callback, ms);
  timer.unref?.();
  return timer;
}

/** A deadline that is moved often. Its timer is set again only when it must fire sooner, or has fired too soon. */
export class MovingDeadline {
  #timer: NodeJS.Timeout | undefined;
  #firesAt = Number.POSITIVE_INFINITY;
  #dueAt = 0;
  #expire = () => {};

  /** Calls `expire` after `ms`, in place of whatever was set before. */
  set(ms: number, expire: () => void): void {
    this.#dueAt = performance.now() + ms;
    this.#expire = expire;
    if (this.#dueAt < this.#firesAt) this.#arm(ms);
  }

  clear(): void {
    clearTimeout(this.#timer);
  }

  #arm(ms: number): void {
    clearTimeout(this.#timer);
    this.#firesAt = this.#dueAt;
    this.#timer = setTimeout(
      () => (this.#dueAt > this.#firesAt ? this.#arm(Math.max(0, this.#dueAt - performance.now())) : this.#expire()),
      ms,
    );
  }
}
