/** One call of `start` or `drain`. */
export interface RunContext {
  /** Fires when no more work should start. */
  readonly signal: AbortSignal;
  /** How many transactions may run stored events at once. */
  readonly concurrency: number;
  /** Set in a drain, which does no work twice: when it began, by the database's clock and by `performance.now()`. */
  readonly drainStart?: { readonly database: string; readonly local: number };
  /** When a drain last finished waiting for a pause, by the database's clock. Messages postponed earlier are tried again. */
  readonly resumedAt?: string;
}

/** Whether something that was last tried at `triedAt` is due again: after `pauseMs`, or in the next drain. */
export function isDueAgain(triedAt: number, pauseMs: number, { drainStart }: RunContext): boolean {
  return triedAt < (drainStart?.local ?? performance.now() - pauseMs);
}
