import { causesOf } from '../common/describe-error.ts';
import { HookonceError, hasCode } from '../common/errors.ts';
import { isConflict, sqlState } from '../common/sql-state.ts';

const IN_FAILED_TRANSACTION = '25P02';

/** Ends a run that has shown what its handler needs. The handler runs again with that, and no attempt is used. */
export class RunAgain extends HookonceError {
  constructor(problem: string) {
    super('transaction_control', `${problem} The handler runs again at once.`);
  }
}

/** The first thing that went wrong in a handler's run. It fails the attempt even if the handler swallows it. */
export class Failure {
  #first: { readonly error: unknown; isUndoable: boolean } | undefined;
  /** The last error that a rollback undid. A library may still go on to throw its consequence. */
  #undone: unknown;

  get exists(): boolean {
    return this.#first !== undefined;
  }

  get error(): unknown {
    return this.#first?.error;
  }

  /** Nothing that the handler does can save the attempt. */
  get isFinal(): boolean {
    return this.#first?.isUndoable === false;
  }

  /** A rollback to a savepoint undoes an error of the server's, and no other. */
  add(error: unknown, isUndoable: boolean): void {
    this.#first ??= { error, isUndoable };
    this.#first.isUndoable &&= isUndoable;
  }

  undo(): void {
    if (!this.#first?.isUndoable) return;
    this.#undone = this.#first.error;
    this.#first = undefined;
  }

  throwIfAny(): void {
    if (this.#first) throw this.#first.error;
  }

  /** The error to report for a handler that threw: the first one, if what it threw is only a consequence. */
  causeOf(thrown: unknown): unknown {
    const isAborted = sqlState(thrown) === IN_FAILED_TRANSACTION;
    if (!this.#first) return isAborted ? (this.#undone ?? thrown) : thrown;
    const { error } = this.#first;
    const callsForRerun = isConflict(error) || error instanceof RunAgain;
    return isAborted || callsForRerun || isRefusal(thrown) ? error : thrown;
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
