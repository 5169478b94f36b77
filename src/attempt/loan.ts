import { setImmediate as nextTurn } from 'node:timers/promises';
import { HookonceError, hasCode, ignore } from '../common/errors.ts';
import { isConflict, sqlState } from '../common/sql-state.ts';
import type { Loan } from '../drivers/driver.ts';
import type { NewMessage } from '../store/messages.ts';
import { NestedTransactions } from './nested-transactions.ts';
import { OwnTransaction } from './own-transaction.ts';
import { transactionControlIn } from './transaction-control.ts';
import { holdsUnsentQuery } from './unsent-query.ts';

const IN_FAILED_TRANSACTION = '25P02';
const LOCAL_SETTING = /set_config|set\s+(?:local|constraints|transaction)\b/i;
const UNSENT_QUERY =
  'The handler returned a query instead of running it. Await it or call its execute(); for a list, use Promise.all.';

/**
 * Watches a handler's use of `tx` and `outbox`. It keeps the handler from ending the transaction, remembers a failed
 * query even if the handler swallows it, and turns away everything once revoked.
 */
export class HandlerLoan implements Loan {
  readonly #messages: NewMessage[] = [];
  readonly #own = new OwnTransaction(this.#messages, (problem) => this.refuse(problem));
  readonly #nested = new NestedTransactions(this.#messages, (problem) => this.refuse(problem));
  readonly #queries = new Set<Promise<unknown>>();
  /** Kept apart, since code that runs step by step can get ahead of a stream's end, but not of a query's. */
  readonly #streams = new Set<Promise<unknown>>();
  readonly #onLateUse: (error: Error) => void;
  #revoked = false;
  /** Set if the library's queries lag behind its calls. Once it fires, none is let in. */
  #lagUntil: AbortSignal | undefined;
  /** The first thing that went wrong. A rollback to a savepoint undoes an error of the server's, and no other. */
  #failure: { readonly error: unknown; undoable: boolean } | undefined;
  /** The last error that a rollback undid. A library may still go on to throw its consequence. */
  #undone: unknown;
  /** The handler may have rolled back to a savepoint. */
  hasRolledBack = false;
  /** The handler may have changed a setting until the transaction ends. */
  hasChangedSettings = false;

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

  nest<T>(run: (rollingBack: () => void) => PromiseLike<T>): Promise<T> {
    const nested = this.#nest(run);
    nested.catch(ignore);
    return nested;
  }

  allowForLag(signal: AbortSignal): void {
    this.#lagUntil = signal;
  }

  answered(): Promise<unknown> {
    return Promise.allSettled(this.#queries);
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

  /** Refuses all further use. Resolves when the queries already sent have been answered, or is nothing if they have. */
  revoke(): Promise<void> | undefined {
    if (this.#lagUntil || this.#queries.size + this.#streams.size > 0) return this.#revokeAndWait();
    this.#revoked = true;
  }

  /** The messages to commit. Throws unless all that the handler sent, or `returned` to be sent, has taken effect. */
  settle(returned: unknown): readonly NewMessage[] {
    if (holdsUnsentQuery(returned)) this.refuse(UNSENT_QUERY);
    if (this.#own.isOpen) this.refuse('The handler sent BEGIN and ended without a COMMIT or ROLLBACK for it.');
    if (this.#nested.isOpen) this.refuse('The handler ended while a nested transaction was open. Await it.');
    if (this.#failure) throw this.#failure.error;
    return this.#messages;
  }

  /** The error to report for a handler that threw: the first one, if what it threw is only a consequence. */
  causeOf(thrown: unknown): unknown {
    const first = this.#failure;
    if (!first) return sqlState(thrown) === IN_FAILED_TRANSACTION ? (this.#undone ?? thrown) : thrown;
    const isConsequence = sqlState(thrown) === IN_FAILED_TRANSACTION || hasCode(thrown, 'transaction_control');
    return isConsequence || isConflict(first.error) ? first.error : thrown;
  }

  async #revokeAndWait(): Promise<void> {
    if (this.#lagUntil?.aborted === false) await nextTurn();
    this.#revoked = true;
    const answered = await Promise.allSettled([...this.#queries, ...this.#streams]);
    // Time for a call that had more to send to try, and so to fail the attempt.
    if (this.#lagUntil && answered.length > 0) await nextTurn();
  }

  async #send<T>(sql: string, send: (sql: string) => Promise<T>): Promise<T> {
    this.#use('tx');
    this.hasChangedSettings ||= LOCAL_SETTING.test(sql);
    const control = transactionControlIn(sql);
    const allowed = this.#own.standIn(sql, control);
    try {
      const result = await send(allowed);
      if (control === 'rollback' || control === 'recover') this.#undo();
      return result;
    } catch (error) {
      this.#fail(error, sqlState(error) !== undefined);
      throw error;
    }
  }

  async #nest<T>(run: (rollingBack: () => void) => PromiseLike<T>): Promise<T> {
    this.#use('tx');
    const wasSound = !this.#failure;
    try {
      return await this.#nested.run(run, () => this.#queries.size > 0);
    } catch (error) {
      // Some libraries send their ROLLBACK TO past us. If it failed, so will the finish. Some send none when their
      // RELEASE fails on a swallowed error.
      this.hasRolledBack = true;
      if (wasSound && sqlState(error) !== IN_FAILED_TRANSACTION) this.#undo();
      throw error;
    }
  }

  #use(what: 'tx' | 'outbox'): void {
    this.#nested.noteUse();
    if (this.#queries.size > 0) this.#own.noteOverlap();
    if (!this.#revoked) return;
    const problem = `${what} was used after its handler had ended, so nothing was written.`;
    const error = new HookonceError('transaction_ended', `${problem} Await all work before the handler returns.`);
    if (this.#lagUntil) this.#fail(error, false);
    this.#onLateUse(error);
    throw error;
  }

  #undo(): void {
    this.hasRolledBack = true;
    if (!this.#failure?.undoable) return;
    this.#undone = this.#failure.error;
    this.#failure = undefined;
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
