import { aDelay, checkOptions } from './check.ts';

/**
 * Throw this from a handler when the event came too early, such as before the customer's row exists, or from a sender
 * that was told to slow down. It uses no attempt. An event ends `failed` after 3 days of that, a message after 23 hours.
 */
export class RetryLater extends Error {
  override readonly name: string = 'RetryLater';
  /** How long to wait, in place of the backoff. */
  readonly delayMs: number | undefined;

  constructor(message = 'It asked to be run later.', options: { cause?: unknown; delayMs?: number } = {}) {
    super(message, options);
    checkOptions('RetryLater', { delayMs: options.delayMs }, { delayMs: aDelay });
    this.delayMs = options.delayMs;
  }
}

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
