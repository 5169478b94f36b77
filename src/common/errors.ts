export type ErrorCode =
  | 'invalid_option'
  | 'invalid_message'
  | 'not_migrated'
  | 'incompatible_database'
  | 'database_unavailable'
  | 'overloaded'
  | 'timeout'
  | 'transaction_ended'
  | 'transaction_control';

/** An error raised by hookonce itself. `code` is stable; the message names the cause and the fix. */
export class HookonceError extends Error {
  override readonly name: string = 'HookonceError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

/**
 * Throw this from a handler when the event came too early, such as before the customer's row exists.
 * The handler's writes are rolled back and the event stays `pending`, using no attempt. After three days of
 * that it ends `failed`.
 */
export class RetryLater extends Error {
  override readonly name: string = 'RetryLater';

  constructor(message = 'The handler asked to be run later.', options?: { cause?: unknown }) {
    super(message, options);
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is HookonceError {
  return error instanceof HookonceError && codes.includes(error.code);
}

export function ignore(): void {}
