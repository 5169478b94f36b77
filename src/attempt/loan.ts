import { HookonceError, hasCode, ignore } from '../common/errors.ts';
import type { Loan } from '../drivers/driver.ts';
import { isConflict, sqlState } from '../drivers/sql-state.ts';
import type { NewMessage } from '../store/messages.ts';
import { OwnTransaction } from './own-transaction.ts';
import { transactionControlIn } from './transaction-control.ts';

const IN_FAILED_TRANSACTION = '25P02';

/**
 * Watches a handler's use of `tx` and `outbox`. It keeps the handler from ending the transaction, remembers a failed
 * query even if the handler swallows it, and turns away everything once revoked.
 */
export class HandlerLoan implements Loan {
  readonly #messages: NewMessage[] = [];
  readonly #own = new OwnTransaction(this.#messages, (problem) => this.refuse(problem));
  readonly #queries = new Set<Promise<unknown>>();
  /** Kept apart, since code that runs step by step can get ahead of a stream's end, but not of a query's. */
  readonly #streams = new Set<Promise<unknown>>();
  readonly #onLateUse: (error: Error) => void;
  #revoked = false;
  /** The first thing that went wrong. A rollback to a savepoint undoes an error of the server's, and no other. */
  #failure: { readonly error: unknown; undoable: boolean } | undefined;

  constructor(onLateUse: (error: Error) => void) {
    this.#onLateUse = onLateUse;
  }

  query<T>(sql: string, send: (sql: string) => Promise<T>): Promise<T> {
    return track(this.#queries, this.#send(sql, send));
  }

  stream(sql: string, submit: () => Promise<void>): void {
    this.#use('tx');
    if (transactionControlIn(sql) !== 'none') {
      throw this.refuse('Transaction control cannot be sent through a cursor or a custom query object.');
    }
    track(this.#streams, this.#send(sql, submit));
  }

  refuse(problem: string): Error {
    const error = new HookonceError('transaction_control', problem);
    this.#fail(error, false);
    return error;
  }

  addMessage(message: NewMessage): void {
    this.#use('outbox');
    this.#messages.push(message);
  }

  /** Refuses all further use, at once. Resolves when the queries already sent have been answered. */
  revoke(): Promise<void> {
    this.#revoked = true;
    return Promise.allSettled([...this.#queries, ...this.#streams]).then(ignore);
  }

  /** The messages to commit. Throws unless all that the handler sent has taken effect. */
  settle(): readonly NewMessage[] {
    if (this.#own.isOpen) this.refuse('The handler sent BEGIN and ended without a COMMIT or ROLLBACK for it.');
    if (this.#failure) throw this.#failure.error;
    return this.#messages;
  }

  /** The error to report for a handler that threw: the first one, if what it threw is only a consequence. */
  causeOf(thrown: unknown): unknown {
    const first = this.#failure;
    if (!first) return thrown;
    const isConsequence = sqlState(thrown) === IN_FAILED_TRANSACTION || hasCode(thrown, 'transaction_control');
    return isConsequence || isConflict(first.error) ? first.error : thrown;
  }

  async #send<T>(sql: string, send: (sql: string) => Promise<T>): Promise<T> {
    this.#use('tx');
    const control = transactionControlIn(sql);
    const allowed = this.#own.standIn(sql, control);
    try {
      const result = await send(allowed);
      if ((control === 'rollback' || control === 'recover') && this.#failure?.undoable) this.#failure = undefined;
      return result;
    } catch (error) {
      this.#fail(error, sqlState(error) !== undefined);
      throw error;
    }
  }

  #use(what: 'tx' | 'outbox'): void {
    if (this.#queries.size > 0) this.#own.noteOverlap();
    if (!this.#revoked) return;
    const problem = `${what} was used after its handler had ended, so nothing was written.`;
    const error = new HookonceError('transaction_ended', `${problem} Await all work before the handler returns.`);
    this.#onLateUse(error);
    throw error;
  }

  #fail(error: unknown, undoable: boolean): void {
    this.#failure ??= { error, undoable };
    this.#failure.undoable &&= undoable;
  }
}

/** Also marks the promise as handled, so that a query which nobody awaits cannot end the process. */
function track<T>(inFlight: Set<Promise<unknown>>, sent: Promise<T>): Promise<T> {
  const land = () => inFlight.delete(sent);
  inFlight.add(sent);
  sent.then(land, land);
  return sent;
}
