import { HookonceError, hasCode, ignore } from '../common/errors.ts';
import type { Loan } from '../drivers/driver.ts';
import { isConflict, sqlState } from '../drivers/sql-state.ts';
import { type Control, transactionControlIn } from './transaction-control.ts';

const IN_FAILED_TRANSACTION = '25P02';

/**
 * Watches a handler's use of `tx`. It keeps the handler from ending the transaction, remembers a failed query even if
 * the handler swallows it, and turns away everything once revoked.
 */
export class HandlerLoan implements Loan {
  readonly #onLateUse: (error: Error) => void;
  readonly #inFlight = new Set<Promise<void>>();
  #revoked = false;
  /** The first failed query that no rollback to a savepoint has undone. */
  #failure: { error: unknown } | undefined;
  #refusal: { error: unknown } | undefined;
  /** The savepoint that stands in for the handler's own open BEGIN. */
  #savepoint: string | undefined;
  #savepointsMade = 0;

  constructor(onLateUse: (error: Error) => void) {
    this.#onLateUse = onLateUse;
  }

  query<T>(sql: string, send: (sql: string) => Promise<T>): Promise<T> {
    const sent = this.#send(sql, send);
    // This also marks the promise as handled, so a query that nobody awaits cannot end the process.
    const settled = sent.then(ignore, ignore).then(() => void this.#inFlight.delete(settled));
    this.#inFlight.add(settled);
    return sent;
  }

  check(sql: string): void {
    this.assertLive('tx');
    if (transactionControlIn(sql) === 'none') return;
    throw this.refuse('Transaction control cannot be sent through a cursor or a custom query object.');
  }

  refuse(problem: string): Error {
    const error = new HookonceError('transaction_control', problem);
    this.#refusal ??= this.#failure ?? { error };
    return error;
  }

  assertLive(what: string): void {
    if (!this.#revoked) return;
    const problem = `${what} was used after its handler had ended, so nothing was written.`;
    const error = new HookonceError('transaction_ended', `${problem} Await all work before the handler returns.`);
    this.#onLateUse(error);
    throw error;
  }

  /** Refuses all further use, at once. Resolves when the queries already sent have been answered. */
  async revoke(): Promise<void> {
    this.#revoked = true;
    await Promise.all(this.#inFlight);
  }

  /** Throws unless all that the handler sent has taken effect. */
  assertSound(): void {
    if (this.#savepoint) this.refuse('The handler sent BEGIN and ended without a COMMIT or ROLLBACK for it.');
    const problem = this.#refusal ?? this.#failure;
    if (problem) throw problem.error;
  }

  /** The error to report for a handler that threw: the first one, if what it threw is only a consequence. */
  causeOf(thrown: unknown): unknown {
    const first = this.#refusal ?? this.#failure;
    if (!first) return thrown;
    const isConsequence = sqlState(thrown) === IN_FAILED_TRANSACTION || hasCode(thrown, 'transaction_control');
    return isConsequence || isConflict(first.error) ? first.error : thrown;
  }

  async #send<T>(sql: string, send: (sql: string) => Promise<T>): Promise<T> {
    this.assertLive('tx');
    const control = transactionControlIn(sql);
    const allowed = this.#standIn(control) ?? sql;
    try {
      const result = await send(allowed);
      if (control === 'rollback' || control === 'recover') this.#failure = undefined;
      return result;
    } catch (error) {
      this.#failure ??= { error };
      throw error;
    }
  }

  #standIn(control: Control): string | undefined {
    if (control === 'none' || control === 'recover') return undefined;
    if (control === 'forbidden') {
      throw this.refuse(
        'The handler sent transaction control that a savepoint cannot stand in for. tx is already in a READ COMMITTED ' +
          'transaction: send a plain BEGIN, COMMIT or ROLLBACK as a query of its own, or leave it out.',
      );
    }
    const open = this.#savepoint;
    if (control === 'begin') {
      // Savepoints are a stack: of two that overlap, one's rollback would undo the other's writes.
      if (open) throw this.refuse('The handler sent BEGIN inside its own BEGIN. Run its transactions one at a time.');
      // A fresh name, so that if this fails, its ROLLBACK cannot reach back to an earlier savepoint.
      this.#savepoint = `hookonce_${++this.#savepointsMade}`;
      return `SAVEPOINT ${this.#savepoint}`;
    }
    if (!open) {
      throw this.refuse(
        `The handler sent ${control.toUpperCase()} without a BEGIN. Return to commit; throw to roll back.`,
      );
    }
    this.#savepoint = undefined;
    return `${control === 'commit' ? 'RELEASE' : 'ROLLBACK TO'} SAVEPOINT ${open}`;
  }
}
