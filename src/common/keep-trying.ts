import { setTimeout as sleep } from 'node:timers/promises';

/** Short, since after a long outage a send's record races other workers for a lease that has run out. */
const RETRY_PAUSE = { firstMs: 20, maxMs: 500 };

/** For how long new tries start after `stop()`, or after a drain's budget. */
const LAST_EFFORT_MS = 2000;

/** Rejects with the last error when the time is up. A try that is under way is awaited, so that none outlives `stop()`. */
export async function keepTrying(
  work: () => Promise<unknown>,
  firstError: unknown,
  forMs: number,
  stop: AbortSignal,
): Promise<void> {
  let lastError = firstError;
  const timeUp = new AbortController();
  const timers: NodeJS.Timeout[] = [];
  const endAfter = (ms: number) => timers.push(setTimeout(() => timeUp.abort(), ms));
  const onStop = () => endAfter(LAST_EFFORT_MS);
  // A signal of its own, since Node.js warns of a leak when more than ten listen to one.
  const stopped = AbortSignal.any([stop]);
  endAfter(forMs);
  if (stopped.aborted) onStop();
  else stopped.addEventListener('abort', onStop);

  try {
    for (let pauseMs = RETRY_PAUSE.firstMs; ; pauseMs = Math.min(pauseMs * 2, RETRY_PAUSE.maxMs)) {
      try {
        // Jitter, so that writes which were refused a connection together do not come back together.
        await sleep(pauseMs * (1 - Math.random() / 2), undefined, { signal: timeUp.signal });
        await work();
        return;
      } catch (error) {
        if (timeUp.signal.aborted) throw lastError;
        lastError = error;
      }
    }
  } finally {
    stopped.removeEventListener('abort', onStop);
    for (const timer of timers) clearTimeout(timer);
  }
}
