import { HookonceError } from './errors.ts';

/** Settles as `work` does, or rejects when `signal` aborts. Abandoned work never becomes an unhandled rejection. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abandon = () => reject(signal.reason);
    if (signal.aborted) abandon();
    else signal.addEventListener('abort', abandon, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abandon));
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
