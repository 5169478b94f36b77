import { aDelay, checkOptions, MAX_DELAY_MS } from './check.ts';

/**
 * Throw this from a handler when the event came too early, such as before the customer's row exists, or from a sender
 * that was told to slow down. It uses no attempt. An event ends `failed` after 3 days of that, a message after 23 hours.
 */
export class RetryLater extends Error {
  override readonly name: string = 'RetryLater';
  /** How long to wait, in place of the backoff. From a sender, it also pauses the whole kind, for up to an hour. */
  readonly delayMs: number | undefined;

  constructor(message = 'It asked to be run later.', options: { cause?: unknown; delayMs?: number } = {}) {
    super(message, options);
    // The number often comes from a service's header, so a huge one is no mistake of the caller's.
    this.delayMs = typeof options.delayMs === 'number' ? Math.min(options.delayMs, MAX_DELAY_MS) : options.delayMs;
    checkOptions('RetryLater', { delayMs: this.delayMs }, { delayMs: aDelay });
  }
}

/** What a built-in sender throws when its service limits the whole account, and so sent nothing. The kind pauses even with no `delayMs`. */
export class RateLimited extends RetryLater {}

/** A message is tried for 23 hours. A longer wait could carry it past the 24 after which Resend forgets its key. */
export const MAX_PAUSE_MS = 3_600_000;

/**
 * Throw this when there is nothing to do, such as for a checkout that is not paid yet. The event or message ends
 * `skipped`. A handler's writes are rolled back, and its `once` key stays free.
 */
export class Skip extends Error {
  override readonly name: string = 'Skip';

  constructor(message = 'There was nothing to do.', options?: { cause?: unknown }) {
    super(message, options);
  }
}

/** Throw this when trying again cannot help. The event or message ends `failed` at once, with an alert. */
export class PermanentFailure extends Error {
  override readonly name: string = 'PermanentFailure';

  constructor(message = 'It failed, and trying again cannot help.', options?: { cause?: unknown }) {
    super(message, options);
  }
}
