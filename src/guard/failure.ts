// Remembers what went wrong in a handler's run. `throwIfAny` is called before COMMIT, so a handler that swallows an
// error cannot commit the rest of its work.

import { causesOf } from '../common/describe-error.ts';
import { HookonceError, hasCode } from '../common/errors.ts';
import { isConflict, sqlState } from '../common/sql-state.ts';

const IN_FAILED_TRANSACTION = '25P02';

/** Ends a run after the guard has changed its `HandlerNeeds`. The handler runs again, and no attempt is used up. */
export class RunAgain extends HookonceError {
  constructor(problem: string) {
    super('transaction_control', `${problem} The handler runs again at once.`);
  }
}

/** The first error of a handler's run that no rollback to a savepoint has undone. */
export class Failure {
  #first: { readonly error: unknown; isUndoable: boolean } | undefined;
  /** The last error that a rollback undid. A library may still throw the "transaction is aborted" that it caused. */
  #undone: unknown;

  get exists(): boolean {
    return this.#first !== undefined;
  }

  get error(): unknown {
    return this.#first?.error;
  }

  /** Whether the attempt fails whatever the handler does next: no rollback to a savepoint can undo the error. */
  get isFinal(): boolean {
    return this.#first?.isUndoable === false;
  }

  /** `isUndoable` is true only for an SQL error from which a rollback to a savepoint recovers. */
  add(error: unknown, isUndoable: boolean): void {
    this.#first ??= { error, isUndoable };
    this.#first.isUndoable &&= isUndoable;
  }

  /** Called after a rollback to a savepoint. */
  undo(): void {
    if (!this.#first?.isUndoable) return;
    this.#undone = this.#first.error;
    this.#first = undefined;
  }

  throwIfAny(): void {
    if (this.#first) throw this.#first.error;
  }

  /** The error to report for a handler that threw: the first error, if `thrown` is only a consequence of that. */
  causeOf(thrown: unknown): unknown {
    const isAborted = sqlState(thrown) === IN_FAILED_TRANSACTION;
    if (!this.#first) return isAborted ? (this.#undone ?? thrown) : thrown;
    const { error } = this.#first;
    const needsRerun = isConflict(error) || error instanceof RunAgain;
    return isAborted || needsRerun || isRefusal(thrown) ? error : thrown;
  }
}

/** Whether the guard refused a statement, however deeply a library wrapped that. */
function isRefusal(thrown: unknown): boolean {
  try {
    return causesOf(thrown).some((link) => hasCode(link, 'transaction_control'));
  } catch {
    // A handler can throw anything, even an object whose getters throw.
    return false;
  }
}
