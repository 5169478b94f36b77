import { ignore } from '../common/errors.ts';
import { inCallbackScope } from './context.ts';
import type { TxGuard } from './tx-guard.ts';

export interface QueryDetails {
  /** The parameters, in which a setting may be named. */
  readonly values?: unknown;
  /** For an ORM's operation, whose SQL is not known and is given as ''. */
  readonly isRead?: boolean;
  /** It is one read of a cursor, whose portal a savepoint around it would end. */
  readonly isCursor?: boolean;
  /** It only closes a cursor, so it is nobody's work. */
  readonly isCleanup?: boolean;
  /** Errors that left no trace under autocommit, besides a unique violation. */
  readonly canBeCaught?: (error: unknown) => boolean;
}

let lastId = 0;

/**
 * What a handler's code takes for a connection of its own: `tx`, or one that it has from its pool. All the sessions
 * of a handler share the event's connection.
 */
export class Session {
  readonly id: number = ++lastId;
  readonly guard: TxGuard;
  /** `once` holds the savepoint of a `hooks.once`, and `effects` carries the messages and `afterCommit` callbacks. */
  readonly kind: 'tx' | 'instance' | 'once' | 'effects';
  /** Any branch of the handler may use it, so that a query on it need not belong to the transaction open on it. */
  isShared: boolean;

  constructor(guard: TxGuard, kind: Session['kind']) {
    this.guard = guard;
    this.kind = kind;
    this.isShared = kind !== 'instance';
  }

  /**
   * Calls `send`, when the connection is free, with the SQL to run in place of `sql`. It rejects instead if the handler
   * has ended or `sql` would end the event's transaction. The caller must not see the answer before this has settled.
   */
  query<T>(sql: string, send: (sql: string) => PromiseLike<T>, details?: QueryDetails): Promise<T> {
    return this.guard.query(this, sql, send, details);
  }

  /** The same for a query that cannot be rewritten, and has the connection until `submit` settles. It may throw at once. */
  stream(sql: string, submit: () => Promise<unknown>): Promise<unknown> {
    this.guard.checkCanRunAsWritten(this, sql);
    return this.query(sql, submit);
  }

  /** For a cursor over `sql`: has the attempt wait until the returned function is called. It may throw at once. */
  keepAttemptOpen(sql: string): () => void {
    this.guard.checkCanRunAsWritten(this, sql);
    return this.guard.keepOpen({});
  }

  /** Runs `work` in a savepoint, for a library that would send its own past `query`. `modes` are those of BEGIN. */
  transaction<T>(work: () => T, modes = ''): Promise<Awaited<T>> {
    const { guard } = this;
    const send = (sql: string) => this.query(sql, (allowed) => guard.send(allowed));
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
