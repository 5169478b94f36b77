import { ignore } from '../common/errors.ts';
import { inCallbackScope } from './context.ts';
import type { TxGuard } from './tx-guard.ts';

export interface QueryDetails {
  /** The query's parameters, which may name a setting or an advisory lock. */
  readonly values?: unknown;
  /** Whether an ORM's operation only reads. Set when the SQL is not known, and so is given as ''. */
  readonly isRead?: boolean;
  /** The query is one fetch from a cursor. A savepoint around the fetch would close the cursor's portal. */
  readonly isCursor?: boolean;
  /** The query only closes a cursor, so it waits for no lock and does not count as work in a savepoint. */
  readonly isCleanup?: boolean;
  /** Which errors, besides a unique violation, the code may catch and carry on from, as it could under autocommit. */
  readonly canBeCaught?: (error: unknown) => boolean;
}

let lastId = 0;

/**
 * What looks like a connection to a handler's code: `tx`, or a client that it has checked out of the application's
 * pool. In fact all the sessions of a handler share the event's connection. Drivers send a handler's queries through
 * this class.
 */
export class Session {
  readonly id: number = ++lastId;
  readonly guard: TxGuard;
  /**
   * - `tx`: the handler's `tx`.
   * - `instance`: a client from the application's pool, or a single query on that pool.
   * - `once`: holds the savepoint of a `hooks.once` inside the handler.
   * - `commitActions`: sends no SQL. Outbox messages and `afterCommit` callbacks are queued under it.
   */
  readonly kind: 'tx' | 'instance' | 'once' | 'commitActions';
  /** Any branch of the handler may use this session, so a query on it need not belong to the transaction open on it. */
  isShared: boolean;

  constructor(guard: TxGuard, kind: Session['kind']) {
    this.guard = guard;
    this.kind = kind;
    this.isShared = kind !== 'instance';
  }

  /**
   * Waits until the connection is free, then calls `send` with `sql`, its transaction control rewritten to savepoints.
   * Rejects instead if the handler has ended or `sql` would end the event's transaction. The handler's code must not
   * see the answer before the returned promise has settled, or its next query would seem to overlap this one.
   */
  query<T>(sql: string, send: (sql: string) => PromiseLike<T>, details?: QueryDetails): Promise<T> {
    return this.guard.query(this, sql, send, details);
  }

  /**
   * Like `query`, for a stream: its SQL cannot be rewritten, and it has the connection until `submit` settles. May
   * throw.
   */
  stream(sql: string, submit: () => Promise<unknown>): Promise<unknown> {
    this.guard.checkCanRunAsWritten(this, sql);
    return this.query(sql, submit);
  }

  /** For a cursor over `sql`: makes the attempt wait until the returned function is called. May throw. */
  keepAttemptOpen(sql: string): () => void {
    this.guard.checkCanRunAsWritten(this, sql);
    return this.guard.keepOpen({});
  }

  /** Runs `work` in a savepoint, for a library whose own BEGIN would bypass `query`. `modes` are those of BEGIN. */
  transaction<T>(work: () => T, modes = ''): Promise<Awaited<T>> {
    const { guard } = this;
    const send = (sql: string) => this.query(sql, (rewritten) => guard.send(rewritten));
    const name = `nested_${++lastId}`;
    const isNested = this.kind === 'tx' || guard.hasTransaction(this);
    const result = inCallbackScope(async (): Promise<Awaited<T>> => {
      await send(isNested ? `SAVEPOINT ${name}` : `BEGIN ${modes}`);
      try {
        if (isNested && modes) await send(`SET TRANSACTION ${modes}`);
        const value = await work();
        await send(isNested ? `RELEASE ${name}` : 'COMMIT');
        return value;
      } catch (error) {
        await send(isNested ? `ROLLBACK TO ${name}` : 'ROLLBACK').catch(ignore);
        throw error;
      }
    });
    result.catch(ignore);
    return result;
  }

  /**
   * Gives back a session from `checkOut`. `isBroken` is true where a pool would have closed the connection.
   * Returns true if the session has left a lock or a setting on the connection.
   */
  release(isBroken = false): boolean {
    return this.guard.release(this, isBroken);
  }

  /** Fails the attempt because of `problem`, and returns the error to hand to the caller. */
  refuse(problem: string): Error {
    return this.guard.refuse(problem);
  }
}
