import { setImmediate } from 'node:timers';
import { HookonceError } from '../common/errors.ts';
import type { LogFields, Logger } from '../common/log.ts';
import { takesSessionLock } from '../sql-text/locks.ts';
import { mayChangeTransactionSettings, settingChangeIn } from '../sql-text/setting-changes.ts';
import { hasListen, mayTakeSessionState } from '../sql-text/side-effects.ts';
import { type Control, transactionControlIn } from '../sql-text/transaction-control.ts';
import { currentContext, enterScope, NO_SCOPES, type Scope } from './context.ts';
import type { Send } from './emulation/session-settings.ts';
import { Failure } from './failure.ts';
import type { Isolation } from './isolation.ts';
import { handled, type Joinable, Joining, rejectNextTurn } from './joining.ts';
import type { Call } from './savepoint.ts';
import { Savepoints } from './savepoints.ts';
import { type QueryDetails, Session } from './session.ts';
import { StatementQueue } from './statement-queue.ts';
import { type HandlerNeeds, StatementRunner } from './statement-runner.ts';

/** The event's transaction, as a guard needs it. */
export interface GuardedTransaction {
  readonly driver: Joinable;
  readonly isolation: Isolation;
  /** Whatever the driver's seams need to send a query in this transaction. */
  readonly connection: unknown;
  readonly send: Send;
}

export interface GuardOptions {
  readonly log: Logger;
  readonly about: LogFields;
  readonly needs: HandlerNeeds;
}

const FAILED = 'A transaction cannot start, because this run of the handler has failed already.';
const LISTEN =
  "LISTEN cannot join the event's transaction, since the connection goes back to the pool with it. " +
  'Connect and listen in outsideTransaction.';

/**
 * Stands between one run of a handler and the event's transaction. Every query passes through it, from `tx` and from
 * the application's own pool alike. The attempt commits only if all that the handler meant to do has taken effect.
 */
export class TxGuard<Effect = unknown> {
  readonly tx: Session = new Session(this, 'tx');
  readonly joining: Joining;
  readonly failure: Failure = new Failure();
  readonly connection: unknown;
  readonly send: Send;
  /** What the handler wants done with the commit, without what it has rolled back. */
  readonly effects: Effect[] = [];
  /** For the caller to note which handler this is. */
  handler: unknown;
  readonly #effectsSession = new Session(this, 'effects');
  readonly #savepoints: Savepoints;
  readonly #queue: StatementQueue;
  readonly #runner: StatementRunner;
  /** Read only when a batch goes on, or an attempt fails. */
  readonly #sent = new Set<string>();
  /** Open cursors, and checked-out sessions with a lock or a setting. Neither can move to another connection. */
  readonly #keptOpenBy = new Set<object>();
  /** Released with a transaction open, as by `pool.query('BEGIN')`. The next checkout gets it, as it would from a pool. */
  #released: Session | undefined;
  /** In `returned`, `tx` is refused and the instance still joins. */
  #state: 'running' | 'returned' | 'closed' = 'running';
  #lastCallId = 0;
  #followsAnswer = false;
  #onChange: (() => void) | undefined;

  constructor(transaction: GuardedTransaction, options: GuardOptions) {
    const { driver, isolation, connection, send } = transaction;
    this.connection = connection;
    this.send = send;
    this.joining = new Joining(this, driver, options.log, options.about);
    this.#savepoints = new Savepoints(this.effects, isolation, (problem) => this.refuse(problem));
    this.#queue = new StatementQueue(this.#savepoints, this.failure, () => this.#onChange?.());
    this.#runner = new StatementRunner(transaction, this.#savepoints, this.failure, options.needs);
  }

  /** Whether a query on the instance still joins. */
  get isOpen(): boolean {
    return this.#state !== 'closed';
  }

  get hasChangedSettings(): boolean {
    return [...this.#sent].some(mayChangeTransactionSettings);
  }

  get mayHoldSessionState(): boolean {
    return [...this.#sent].some(mayTakeSessionState);
  }

  hasTransaction(session: Session): boolean {
    return this.#savepoints.transactionOf(session) !== undefined;
  }

  /** A session in place of a connection from the application's pool. */
  checkOut(): Session {
    const session = this.#released ?? new Session(this, 'instance');
    this.#released = undefined;
    this.#lastCallId++;
    return session;
  }

  /** Returns true if the session has left a lock or a setting on the connection. */
  release(session: Session, isBroken: boolean): boolean {
    const hasState = this.#keptOpenBy.delete(session);
    this.#runner.locks.releaseSessionLocks(session);
    this.#runner.settings.release(session, isBroken);
    if (this.isOpen && this.#savepoints.open.some((savepoint) => savepoint.session === session)) {
      if (isBroken) this.refuse('The handler closed a client that had a transaction open. Send ROLLBACK first.');
      session.isShared = true;
      this.#released = session;
      this.#rejectTransactionsIfFailed();
    }
    this.#queue.advance();
    return hasState;
  }

  /** See `Session.query`. The promise counts as handled, so that a query which nobody awaits cannot end the process. */
  query<T>(
    session: Session,
    sql: string,
    send: (sql: string) => PromiseLike<T>,
    details: QueryDetails = {},
  ): Promise<T> {
    let isQueued = false;
    const answer = new Promise<T>((resolve, reject) => {
      const call = this.#admit(session, 'tx');
      if (session.kind === 'instance' && hasListen(sql)) throw this.refuse(LISTEN);
      if (session.kind === 'instance' && (takesSessionLock(sql) || settingChangeIn(sql)?.isLasting))
        this.keepOpen(session);
      const { controls, isScript } = transactionControlIn(sql);
      const scope = this.#markCaller(call, controls);
      const isTransaction = scope?.isCallback || controls.some(({ kind }) => kind === 'begin');
      if (isTransaction && this.failure.isFinal) throw new HookonceError('transaction_control', FAILED);

      const start = (done: () => void) => {
        this.#sent.add(sql);
        const settle = (outcome: () => void) => {
          this.#noteAnswer();
          done();
          outcome();
        };
        this.#runner.run({ call, sql, send, scope, controls, isScript, details }).then(
          (value) => settle(() => resolve(value)),
          (error: unknown) => settle(() => reject(error)),
        );
        return true;
      };
      const opens = isTransaction ? (scope?.isCallback ? 'callback' : 'sql') : undefined;
      const isLockedOut = () =>
        controls.length === 0 && !details.isCleanup && this.#runner.locks.mustWait(call, sql, details);
      const holdsLock = () => this.#runner.locks.hasSessionLock(session);
      this.#queue.add({ call, opens, scope, isLockedOut, holdsLock, start, reject });
      isQueued = true;
    });
    return handled(isQueued ? answer : answer.catch(rejectNextTurn));
  }

  checkCanRunAsWritten(session: Session, sql: string): void {
    this.#admit(session, 'tx');
    if (transactionControlIn(sql).controls.length === 0) return;
    throw this.refuse('Transaction control cannot be sent through a cursor or a custom query object.');
  }

  keepOpen(reason: object): () => void {
    this.#keptOpenBy.add(reason);
    return () => {
      this.#keptOpenBy.delete(reason);
      this.#onChange?.();
    };
  }

  /** Adds an effect behind the queries that were sent before it, so that a rollback drops just its own. */
  addEffect(what: string, effect: Effect, session: Session = this.#effectsSession): void {
    const call = this.#admit(session, what);
    const start = () => {
      try {
        this.#savepoints.noteWork(call, () => 'effect');
        this.effects.push(effect);
      } catch {
        // The refusal has failed the attempt.
      }
      return false;
    };
    this.#queue.add({ call, start });
  }

  refuse(problem: string): Error {
    const error = new HookonceError('transaction_control', problem);
    this.failure.add(error, false);
    return error;
  }

  /**
   * Called when the handler has returned. Resolves when what it left running has ended, and closes the guard. Written
   * with callbacks, since every event passes here and each promise costs time once async contexts are tracked.
   */
  drain(): Promise<void> {
    return new Promise((resolve) => {
      const closeIfQuiet = (lastCallId: number) => {
        if (!this.isOpen) resolve();
        else if (lastCallId === this.#lastCallId && !this.#isWorking()) resolve(this.#closeAfterReturn());
        else awaitQuietTurn();
      };
      const awaitQuietTurn = () => {
        if (this.#isWorking()) void this.#until(() => !this.#isWorking()).then(awaitQuietTurn);
        else setImmediate(closeIfQuiet, this.#lastCallId);
      };
      // A library sends a query a few promises after the call, so `tx` stays usable until those have run.
      process.nextTick(() => {
        if (this.#state === 'running') this.#state = 'returned';
        awaitQuietTurn();
      });
    });
  }

  #closeAfterReturn(): Promise<void> | undefined {
    const left = this.#savepoints.turnHolder;
    if (left?.scope.isCallback) this.refuse('The handler ended while a nested transaction was open. Await it.');
    else if (left) this.refuse('The handler sent BEGIN and ended without a COMMIT or ROLLBACK for it.');
    this.#refuseWaiting();
    const { settings } = this.#runner;
    return settings.inForce && !this.failure.exists ? settings.switchTo(undefined) : undefined;
  }

  /** Refuses all that has not been sent. Resolves when the connection is free. */
  close(): Promise<void> {
    this.#refuseWaiting();
    return this.#until(() => !this.#queue.isBusy);
  }

  #refuseWaiting(): void {
    this.#state = 'closed';
    for (const { call, reject } of this.#queue.remove()) reject?.(this.#refuseLate(call.session, 'tx'));
    this.#onChange?.();
  }

  /** Whether a query is waiting for the connection. */
  get hasWaiting(): boolean {
    return this.#queue.hasWaiting;
  }

  #isWorking(): boolean {
    if (this.#queue.isBusy) return true;
    if (!this.isOpen || this.failure.isFinal) return false;
    const isOwnTransaction = ({ session }: { session: Session }) => !session.isShared || session.kind === 'once';
    const holders = this.#savepoints.open.filter(({ holdsTurn }) => holdsTurn);
    return this.#keptOpenBy.size > 0 || holders.some(isOwnTransaction);
  }

  async #until(condition: () => boolean): Promise<void> {
    while (!condition()) {
      const earlier = this.#onChange;
      await new Promise<void>((resolve) => {
        this.#onChange = () => {
          this.#onChange = undefined;
          earlier?.();
          resolve();
        };
      });
    }
  }

  #admit(session: Session, what: string): Call {
    const isJoined = session.kind === 'instance' || session.kind === 'once' || what === 'afterCommit';
    if (isJoined ? !this.isOpen : this.#state !== 'running') throw this.#refuseLate(session, what);
    const scopes = currentContext()?.scopes ?? NO_SCOPES;
    return {
      id: ++this.#lastCallId,
      session,
      scopes,
      overlaps: this.#queue.isBusy,
      followsAnswer: this.#followsAnswer && !this.#queue.isBusy,
    };
  }

  #refuseLate(session: Session, what: string): Error {
    const error = session.kind === 'instance' ? this.joining.refuseLateQuery() : this.joining.refuseLateUse(what);
    this.failure.add(error, false);
    return error;
  }

  /** Marks the calling code as inside the savepoint that it opens, or has open. Returns the scope of a new one. */
  #markCaller(call: Call, controls: readonly Control[]): Scope | undefined {
    const mark = (scope: Scope) => currentContext()?.joining === this.joining && enterScope(scope, call.id);
    if (controls.some(({ kind }) => kind === 'begin' || kind === 'savepoint')) {
      const callback = [...call.scopes.keys()].findLast(({ isCallback }) => isCallback);
      if (callback?.state === 'unused') return callback;
      const scope: Scope = { isCallback: false, state: 'unused' };
      mark(scope);
      return scope;
    }
    const { session } = call;
    const innermost = this.#savepoints.open.findLast((one) => one.session === session && !one.scope.isCallback);
    for (const own of [this.#savepoints.transactionOf(session), innermost]) {
      if (own?.scope.isCallback === false && (!session.isShared || own.contains(call))) mark(own.scope);
    }
    return undefined;
  }

  /** A transaction that is broken may never give up its turn. */
  #rejectTransactionsIfFailed(): void {
    if (!this.failure.isFinal) return;
    for (const { reject } of this.#queue.remove(({ opens }) => opens !== undefined))
      reject?.(new HookonceError('transaction_control', FAILED));
  }

  #noteAnswer(): void {
    const { open } = this.#savepoints;
    for (const savepoint of open) savepoint.answeredAfter = Math.min(savepoint.answeredAfter, this.#lastCallId);
    this.#rejectTransactionsIfFailed();
    if (open.length === 0) return;
    this.#followsAnswer = true;
    // Called from a promise, this runs once the caller's own promises have, and before any timer or I/O.
    process.nextTick(() => {
      this.#followsAnswer = false;
    });
  }
}
