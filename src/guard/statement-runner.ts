import { HookonceError } from '../common/errors.ts';
import { isConflict, sqlState } from '../common/sql-state.ts';
import { releasesSessionLock } from '../sql-text/locks.ts';
import { isPlainRead } from '../sql-text/side-effects.ts';
import type { Controls } from '../sql-text/transaction-control.ts';
import type { Scope } from './context.ts';
import { HeldLocks } from './emulation/held-locks.ts';
import { type Send, SessionSettings } from './emulation/session-settings.ts';
import { type Failure, RunAgain } from './failure.ts';
import { type Isolation, isolationProblem } from './isolation.ts';
import type { Call } from './savepoint.ts';
import type { Savepoints } from './savepoints.ts';
import type { QueryDetails } from './session.ts';
import type { GuardedTransaction } from './tx-guard.ts';

export interface HandlerStatement<T> extends Controls {
  readonly details: QueryDetails;
  readonly call: Call;
  readonly sql: string;
  readonly send: (sql: string) => PromiseLike<T>;
  /** For the first savepoint that it opens. */
  readonly scope: Scope | undefined;
}

/** What a handler's runs have shown that it needs. It outlives each run. */
export interface HandlerNeeds {
  /** How many more runs get a savepoint around each write on the instance. */
  savepointRuns: number;
  /** The option `isolation` or, without it, a stricter default that its code's transactions turned out to count on. */
  isolation?: Isolation | undefined;
}

/** How many runs keep their savepoints after the last one that needed them. */
const SAVEPOINT_RUNS = 100;

const NEEDS_SAVEPOINTS = "A query met an error, such as a unique violation, that ends the event's transaction.";

const TRY_LOCK =
  "Two branches of the handler tried for one advisory lock. They share the event's connection, so both would get it. " +
  'Run them one after the other.';

/** By driver. */
const defaultIsolation = new WeakMap<object, Isolation>();

const UNIQUE_VIOLATION = '23505';
const DEFAULT_ISOLATION = `SELECT current_setting('default_transaction_isolation')`;
const READ_ONLY = 'SET TRANSACTION READ ONLY';

/** The next holder of a lock must see the writes that it guarded, and those are not visible until the event commits. */
const HOLD_SESSION_LOCKS = `
  SELECT count(CASE
    WHEN objsubid = 1 AND mode = 'ShareLock' THEN pg_try_advisory_xact_lock_shared(classid::int8 << 32 | objid::int8)
    WHEN objsubid = 1 THEN pg_try_advisory_xact_lock(classid::int8 << 32 | objid::int8)
    WHEN mode = 'ShareLock' THEN pg_try_advisory_xact_lock_shared(classid::int4, objid::int4)
    ELSE pg_try_advisory_xact_lock(classid::int4, objid::int4) END)::text
  FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()`;

/** Sends a statement that has the connection, so that it acts as it would on a connection of its own. */
export class StatementRunner {
  readonly settings: SessionSettings;
  readonly locks: HeldLocks = new HeldLocks();
  readonly #transaction: GuardedTransaction;
  readonly #send: Send;
  readonly #savepoints: Savepoints;
  readonly #failure: Failure;
  readonly #needs: HandlerNeeds;
  readonly #hasStatementSavepoints: boolean;

  constructor(transaction: GuardedTransaction, savepoints: Savepoints, failure: Failure, needs: HandlerNeeds) {
    this.settings = new SessionSettings(transaction.send, transaction.driver);
    this.#transaction = transaction;
    this.#send = transaction.send;
    this.#savepoints = savepoints;
    this.#failure = failure;
    this.#needs = needs;
    this.#hasStatementSavepoints = needs.savepointRuns > 0;
    if (this.#hasStatementSavepoints) needs.savepointRuns--;
  }

  async run<T>(statement: HandlerStatement<T>): Promise<T> {
    const { call, sql, controls, isScript } = statement;
    const { session } = call;
    const transaction = this.#savepoints.transactionOf(session);
    const isInTransaction = transaction !== undefined;
    const isAutocommit = session.kind === 'instance' && !isInTransaction;
    let outcome: { value: T } | { caught: unknown };
    try {
      if (controls.length === 0 && !statement.details.isCleanup)
        this.#savepoints.noteWork(call, () => (isRead(statement) ? 'read' : 'write'));
      const allowed = controls.length === 0 ? sql : this.#rewrite(statement);
      if (this.#failure.exists && controls[0]?.kind.startsWith('rollback')) this.settings.noteRollbackBy(session);
      if (this.settings.needsSwitch(session)) await this.settings.switchTo(session);
      const hasOwnSettings = isInTransaction || (isScript && controls.some(({ kind }) => kind === 'begin'));
      if (hasOwnSettings || isAutocommit) {
        await this.settings.remember(session, sql, statement.details.values, hasOwnSettings);
      }
      if (this.locks.triesHeldLock(call, sql, statement.details))
        throw new HookonceError('transaction_control', TRY_LOCK);
      this.locks.record(session, transaction, sql, statement.details);
      if (releasesSessionLock(sql)) await this.#send(HOLD_SESSION_LOCKS);

      if (controls.length > 0) return await this.#sendControl(statement, allowed);
      if (!isAutocommit || statement.details.isCursor) return await statement.send(sql);
      outcome = await this.#sendAsAutocommit(statement);
    } catch (error) {
      // After an error in a script, it is not known which of its savepoints the server has. A conflict would
      // come again, since a savepoint keeps the event's snapshot and locks, so the whole handler must run again.
      this.#failure.add(error, controls.length === 0 && sqlState(error) !== undefined && !isConflict(error));
      throw error;
    }
    if ('caught' in outcome) throw outcome.caught;
    return outcome.value;
  }

  /** The SQL, with what stands in for each control. */
  #rewrite({ call, sql, controls, isScript, scope }: HandlerStatement<unknown>): string {
    let allowed = '';
    let from = 0;
    if (isScript) this.#savepoints.noteWork(call, () => 'write');
    for (const control of controls) {
      const own: Scope = scope?.state === 'unused' ? scope : { isCallback: false, state: 'unused' };
      allowed += sql.slice(from, control.start) + this.#savepoints.apply(control, call, own);
      if (isScript && control.isReadOnly) allowed += `; ${READ_ONLY}`;
      from = control.end;
    }
    return allowed + sql.slice(from);
  }

  async #sendControl<T>({ call, controls, isScript, send }: HandlerStatement<T>, allowed: string): Promise<T> {
    const result = await send(allowed);
    for (const { kind, isReadOnly, isolation } of controls) {
      if (kind === 'begin' && !isolation && call.session.kind === 'instance') await this.#heedDefaultIsolation();
      if (isReadOnly) this.locks.recordReadOnly(call.session, this.#savepoints.transactionOf(call.session));
      // PostgreSQL ends this mode along with the savepoint.
      if (isReadOnly && !isScript) await this.#send(READ_ONLY);
      if (allowed.includes('ROLLBACK TO SAVEPOINT') && kind.startsWith('rollback')) this.#failure.undo();
      if (kind === 'commit' || kind === 'rollback') await this.settings.end(call.session);
    }
    return result;
  }

  /** A BEGIN that names no level asks for the connection's default. The handler's own option outranks that. */
  async #heedDefaultIsolation(): Promise<void> {
    const { driver, isolation } = this.#transaction;
    if (this.#needs.isolation === isolation) return;
    const level = defaultIsolation.get(driver) ?? ((await this.#send(DEFAULT_ISOLATION)) as Isolation);
    defaultIsolation.set(driver, level);
    if (!isolationProblem(level, isolation)) return;
    this.#needs.isolation = level;
    throw new RunAgain(`A transaction in the handler counts on this database's default level, ${level.toUpperCase()}.`);
  }

  /** Under autocommit, code can catch a unique violation and carry on. In a transaction, that takes a savepoint. */
  async #sendAsAutocommit<T>(statement: HandlerStatement<T>): Promise<{ value: T } | { caught: unknown }> {
    // It costs two round trips, so only a handler that is known to need savepoints gets them.
    const hasSavepoint = this.#hasStatementSavepoints && !isRead(statement);
    if (hasSavepoint) await this.#send('SAVEPOINT hookonce_statement');
    let outcome: { value: T } | { caught: unknown };
    try {
      outcome = { value: await statement.send(statement.sql) };
    } catch (error) {
      if (sqlState(error) !== UNIQUE_VIOLATION && !statement.details.canBeCaught?.(error)) throw error;
      if (this.#hasStatementSavepoints && !hasSavepoint) throw error;
      this.#needs.savepointRuns = SAVEPOINT_RUNS;
      if (!hasSavepoint) throw new RunAgain(NEEDS_SAVEPOINTS);
      await this.#send('ROLLBACK TO hookonce_statement');
      outcome = { caught: error };
    }
    if (hasSavepoint) await this.#send('RELEASE hookonce_statement');
    return outcome;
  }
}

function isRead(statement: HandlerStatement<unknown>): boolean {
  return statement.details.isRead ?? isPlainRead(statement.sql);
}
