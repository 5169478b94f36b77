import { setImmediate } from 'node:timers/promises';
import { HookonceError, ignore } from '../../common/errors.ts';
import { replaceMethod } from '../../common/replace-method.ts';
import { endsSession } from '../../common/sql-state.ts';
import { inEmptyContext } from '../../guard/context.ts';
import type { Isolation } from '../../guard/isolation.ts';
import { type Handler, handlerOf, type Instance, type Query, type RootSql, type Sql } from './internals.ts';

/**
 * `TxGuard.connection`. We send its COMMIT or ROLLBACK ourselves: `sql.begin` would refuse to commit after any error,
 * even one that a savepoint has undone.
 */
export class Connection {
  /** The socket has closed. Version 3 would end the process at the next write. */
  isLost = false;
  /** COMMIT or ROLLBACK has been sent. Version 3 gives the connection to another caller as soon as that is answered. */
  isEnding = false;
  /** Resolves when the last statement of ours has been answered. */
  answered: Promise<unknown> = Promise.resolve();
  readonly #sql: Sql;
  readonly #handler: Handler;
  readonly #abort: AbortController;

  constructor(sql: Sql, abort: AbortController) {
    this.#sql = sql;
    this.#handler = handlerOf(sql);
    this.#abort = abort;
  }

  /** Sends a query that any `sql` of the same version has made. */
  send(query: Query): void {
    if (this.isLost || this.isEnding)
      query.reject(new HookonceError('transaction_ended', 'The transaction has ended.'));
    else inEmptyContext(() => this.#handler(query));
  }

  /** Runs a statement of ours. `unsafe` prepares no named statement, and `raw` skips the user's parsers. */
  run(text: string, values: readonly unknown[] = [], isLast = false): Promise<Awaited<Query>> {
    const query = this.#sql.unsafe(text, [...values]).raw();
    const send = () => {
      this.send(query);
      this.isEnding ||= isLast;
    };
    query.handler = Object.assign(send, this.#handler);
    const answer = inEmptyContext(() =>
      query.catch((error: unknown) => {
        this.noteError(error);
        throw error;
      }),
    );
    this.answered = answer.catch(ignore);
    return answer;
  }

  /** Gives the transaction up if `error`, from a query, means that the connection is gone. */
  noteError(error: unknown): void {
    const { code, syscall } = Object(error);
    if (syscall || String(code).startsWith('CONNECTION_')) this.onConnectionLost(error);
    else if (endsSession(error)) this.#abort.abort(error);
  }

  onConnectionLost(error: unknown): void {
    this.isLost = true;
    this.#abort.abort(error);
  }
}

/** A connection on which BEGIN has been answered. */
interface Opened {
  readonly connection: Connection;
  /** Closes the connection, which rolls back, instead of returning it to the pool. */
  close(): unknown;
  release(): void;
}

/** Runs `use` in a transaction, and commits unless it rejects. After `abort`, the connection is not used again. */
export async function inTransaction(
  { sql, version }: Instance,
  abort: AbortController,
  isolation: Isolation,
  use: (connection: Connection) => Promise<void>,
): Promise<void> {
  const open = version === 3 ? openOnVersion3 : openOnVersion4;
  // A standby refuses SERIALIZABLE. Its connection can be closed safely only while we hold it, which is after BEGIN.
  const isSetLater = isolation === 'serializable';
  const { connection, close, release } = await open(sql, abort, isSetLater ? '' : `isolation level ${isolation}`);
  const cameTooLate = abort.signal.aborted;
  try {
    if (isSetLater) await setSerializable(connection, abort);
    await use(connection);
    const { command } = await connection.run('commit', [], true);
    // PostgreSQL answers the COMMIT of a failed transaction with ROLLBACK, and no error.
    if (command !== 'COMMIT') throw new Error('PostgreSQL rolled the transaction back at COMMIT.');
  } catch (error) {
    if (abort.signal.aborted && !cameTooLate) await close();
    else await connection.run('rollback', [], true).catch(ignore);
    throw error;
  } finally {
    release();
  }
}

async function setSerializable(connection: Connection, abort: AbortController): Promise<void> {
  try {
    await connection.run('set transaction isolation level serializable');
  } catch (error) {
    abort.abort(error);
    throw error;
  }
}

async function openOnVersion4(sql: RootSql, abort: AbortController, modes: string): Promise<Opened> {
  const { signal } = abort;
  const request = sql.reserve();
  let begin: Query | undefined;
  const close = () => (begin ? begin.connection?.destroy() : request.cancel?.());
  signal.addEventListener('abort', close);
  const reserved = await request;
  const release = () => {
    signal.removeEventListener('abort', close);
    reserved.release();
  };
  try {
    signal.throwIfAborted();
    begin = reserved.unsafe(`begin ${modes}`);
    await begin;
    const connection = new Connection(reserved, abort);
    begin.connection?.lease.closed.catch((error: unknown) => connection.onConnectionLost(error));
    return { connection, close, release };
  } catch (error) {
    release();
    throw error;
  }
}

/**
 * Version 3's `reserve` can wait for ever on a new connection, and does not tell of a closed one. So this uses `begin`,
 * with a callback that never ends. The pool takes the connection back when the server says that the transaction is
 * over.
 */
function openOnVersion3(sql: RootSql, abort: AbortController, modes: string): Promise<Opened> {
  let pooled: { terminate(): void } | undefined;
  // Only the BEGIN that `begin` sends is told which connection it has got.
  const restore = replaceMethod(sql, 'unsafe', (_self, [text, values, options], proceed) => {
    const onexecute = (found: typeof pooled) => {
      pooled = found;
      return Object(options).onexecute(found);
    };
    return proceed([text, values, { ...Object(options), onexecute }]);
  });

  return new Promise<Opened>((resolve, reject) => {
    let onClosed = reject;
    const hold = (transaction: Sql) => {
      const connection = new Connection(transaction, abort);
      onClosed = (error) => connection.onConnectionLost(error);
      const close = async () => {
        // Closing it with a write still waiting would leave it unable to connect again.
        await connection.answered;
        await setImmediate();
        if (connection.isLost || connection.isEnding) return;
        if (pooled) pooled.terminate();
        else await connection.run('rollback', [], true).catch(ignore);
      };
      const release = () => {
        onClosed = ignore;
      };
      resolve({ connection, close, release });
      return new Promise(ignore);
    };
    try {
      sql.begin(modes, hold).catch((error: unknown) => onClosed(error));
    } finally {
      restore();
    }
  });
}
