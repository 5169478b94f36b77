import type { Outcome } from '../attempt/job.ts';
import { HookonceError } from '../common/errors.ts';

const ROLLED_BACK = "The provider's reply was due, so this run was rolled back. The worker runs the event again.";

/** Lets a delivery whose reply is due leave its event to the worker. */
export class Handover {
  /** The write that stores the event. Once this is set, a running attempt goes on, but no new one starts. */
  stored: Promise<Outcome> | undefined;
  readonly #dueAt: number;
  #cancel: AbortController | undefined;

  /** `dueAt` is by `performance.now()`. */
  constructor(dueAt: number) {
    this.#dueAt = dueAt;
  }

  get msLeft(): number {
    return Math.max(0, Math.ceil(this.#dueAt - performance.now()));
  }

  get aborted(): boolean {
    return this.stored !== undefined;
  }

  get hasRun(): boolean {
    return this.#cancel !== undefined;
  }

  runsUnder(cancel: AbortController): void {
    this.#cancel = cancel;
  }

  /**
   * Rolls the running attempt back, unless it is committing. That uses no attempt, and records no error.
   * Returns false if no attempt has begun, or if this has been called already.
   */
  rollBack(): boolean {
    const isNew = this.#cancel?.signal.aborted === false;
    this.#cancel?.abort(new HookonceError('timeout', ROLLED_BACK));
    return isNew;
  }
}
