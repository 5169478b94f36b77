import { untilAborted } from '../common/deadline.ts';
import { describeError } from '../common/describe-error.ts';
import { HookonceError } from '../common/errors.ts';
import { endsSession, isServerRefusal, isUnsupported, sqlState } from '../common/sql-state.ts';
import type { TxGuard } from '../guard/tx-guard.ts';
import type { Answer, DriverTransaction, Statement, Work } from './driver.ts';

/** Has the library open a transaction, call `body` in it, and commit unless `body` rejects. */
type Begin<Tx> = (body: Work<Tx, void>) => PromiseLike<unknown>;

/** For a pool whose size cannot be read. Half of pg's default, so that a guess leaves room for the application. */
export const ASSUMED_CONNECTIONS = 5;

/** The messages with which HTTP clients reject a transaction. They have no error code for that. */
const NO_TRANSACTIONS = /(?:not|n't) support.*transaction|transactions? (?:is|are) not support/i;

/** Runs `work` inside a transaction that a library owns, on the terms of `Driver.transaction`. */
export async function runInOrmTransaction<Tx, T>(
  work: Work<Tx, T>,
  abort: AbortController,
  begin: Begin<Tx>,
): Promise<T> {
  const { signal } = abort;
  let result: Promise<T> | undefined;
  let working = false;

  const body: Work<Tx, void> = async (open) => {
    // The pool may hand over a connection long after we gave up.
    signal.throwIfAborted();
    working = true;
    const guards: TxGuard[] = [];
    result = work({
      connection: open.connection,
      async run(statements, last) {
        signal.throwIfAborted();
        return untilAborted(open.run(statements, last), signal);
      },
      guardTx(session) {
        guards.push(session.guard);
        return open.guardTx(session);
      },
    }).finally(() => {
      working = false;
    });
    // A single ORM call can be several statements, and those that followed a ROLLBACK would each commit on their own.
    // Only the library waits for this, until the connection is closed or the server ends the query.
    await result.finally(() => Promise.all(guards.map((guard) => guard.close())));
    signal.throwIfAborted();
    // The library has yet to send COMMIT, and `tx` may have been used since our last statement.
    for (const { failure } of guards) failure.throwIfAny();
  };

  try {
    await untilAborted(Promise.resolve(begin(body)), signal);
  } catch (error) {
    // Only a lost connection makes a library give up before its callback has ended.
    if (working) abort.abort(error);
    // A standby refuses BEGIN at SERIALIZABLE, and its connection must leave the pool.
    if (!result && isUnsupported(error)) abort.abort(error);
    // The work's own error comes first, whatever became of the rollback.
    await result;
    if (result || !NO_TRANSACTIONS.test(describeError(error).message)) throw error;
    const problem = 'This connection cannot hold a transaction open. Connect over TCP or a WebSocket, not HTTP';
    throw new HookonceError('incompatible_database', problem, { cause: error });
  }
  return result as Promise<T>;
}

/** Makes `run` for a library that takes one statement at a time. `send` resolves to its rows. */
export function oneAtATime(
  signal: AbortSignal,
  send: (text: string, values: Statement['values']) => PromiseLike<readonly object[]>,
): DriverTransaction<unknown>['run'] {
  return async (statements) => {
    const answers: Answer[] = [];
    for (const { text, values } of statements) {
      signal.throwIfAborted();
      const [row = {}] = await send(text, values);
      // By position, since a plugin may rename the column. postgres.js gives its text as a Buffer.
      answers.push(Object.values(row)[0]?.toString() ?? null);
    }
    return answers;
  };
}

/**
 * For a library that hides its connection. When a query fails with no error from the server, `ping` tells a dead
 * connection from a bad value, so that an outage is not blamed on the handler.
 */
export async function abortIfDisconnected<T>(
  answer: PromiseLike<T>,
  abort: AbortController,
  ping: () => PromiseLike<unknown>,
): Promise<T> {
  try {
    return await answer;
  } catch (error) {
    const isAlive = sqlState(error) ? !endsSession(error) : await ping().then(() => true, isServerRefusal);
    if (!isAlive) abort.abort(error);
    throw error;
  }
}
