import type { Pool, PoolClient } from 'pg';
import { untilAborted } from '../../common/deadline.ts';
import { ignore } from '../../common/errors.ts';
import type { Isolation } from '../../guard/isolation.ts';
import type { Answer, Driver, Statement, Work } from '../driver.ts';
import { withClient } from './connect.ts';
import { guardClient } from './guard-client.ts';
import { joinPool } from './join-pool.ts';
import { sendStatements } from './send.ts';

const COMMIT: Statement = { text: 'COMMIT', values: [] };
const ROLLBACK: Statement = { text: 'ROLLBACK', values: [] };

const drivers = new WeakMap<Pool, Driver<PoolClient>>();

/** Each pool has a single driver, so that consumers which share a pool share its limit. */
export function pgDriver(pool: Pool, where = 'createConsumer'): Driver<PoolClient> {
  let driver = drivers.get(pool);
  if (!driver) {
    joinPool(where, pool);
    // An idle connection that dies would otherwise end the process. The pool has already dropped it.
    pool.on('error', ignore);
    driver = {
      connections: pool.options?.max ?? 10,
      instances: () => [pool],
      transaction: (work, abort, isolation) =>
        withClient(pool, abort, (client) => transaction(client, work, abort, isolation)),
    };
    drivers.set(pool, driver);
  }
  return driver;
}

async function transaction<T>(
  client: PoolClient,
  work: Work<PoolClient, T>,
  abort: AbortController,
  isolation: Isolation,
): Promise<T> {
  const onConnectionLost = (error: unknown) => abort.abort(error);
  let state = 'unopened' as 'unopened' | 'open' | 'closed';

  const send = (statements: readonly Statement[]) => {
    if (abort.signal.aborted) return Promise.reject(abort.signal.reason);
    return untilAborted(sendStatements(client, statements), abort.signal);
  };

  const run = async (statements: readonly Statement[], last: boolean): Promise<Answer[]> => {
    const opening =
      state === 'unopened' ? [{ text: `BEGIN ISOLATION LEVEL ${isolation.toUpperCase()}`, values: [] }] : [];
    state = 'open';
    const { answers, lastCommand } = await send([...opening, ...statements, ...(last ? [COMMIT] : [])]);
    if (last) {
      state = 'closed';
      // PostgreSQL answers the COMMIT of a failed transaction with ROLLBACK, and no error.
      if (lastCommand !== 'COMMIT') throw new Error('PostgreSQL rolled the transaction back at COMMIT.');
    }
    return answers.slice(opening.length, opening.length + statements.length);
  };

  try {
    const connection = { client, onConnectionLost };
    const value = await work({ connection, run, guardTx: (session) => guardClient(connection, session) });
    if (state === 'open') await run([], true);
    return value;
  } catch (error) {
    if (state === 'open') await send([ROLLBACK]).catch(onConnectionLost);
    throw error;
  }
}
