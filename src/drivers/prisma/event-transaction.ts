import type { Pool, PoolClient } from 'pg';
import { ignore } from '../../common/errors.ts';
import { inEmptyContext } from '../../guard/context.ts';
import type { Isolation } from '../../guard/isolation.ts';
import type { Session } from '../../guard/session.ts';
import type { TxGuard } from '../../guard/tx-guard.ts';
import type { Work } from '../driver.ts';
import { oneAtATime, runInOrmTransaction } from '../orm-transaction.ts';
import { pgDriver } from '../pg/driver.ts';
import type { Connection } from '../pg/guard-client.ts';
import { withReservedClient } from '../pg/join-pool.ts';
import { ReadOnlyConnection } from '../read-only-connection.ts';
import { checkShape } from '../seams.ts';
import { type Client, clientIn, LIBRARY, routedTransaction, type Transaction } from './client.ts';
import type { PrismaConnection } from './send-request.ts';

/** Our deadlines apply instead of Prisma's 2 and 5 seconds. This is the longest that a timer can wait. */
const NEVER_MS = 2 ** 31 - 1;

const LEVELS = { 'read committed': 'ReadCommitted', 'repeatable read': 'RepeatableRead', serializable: 'Serializable' };

/**
 * Prisma cannot close one connection, so the server does. The chained transaction keeps the same server connection
 * behind a pooler. The locks are released first, in case this role may not end a session.
 */
const HANG_UP = [
  'ROLLBACK AND CHAIN',
  'SELECT NULL::text FROM pg_advisory_unlock_all()',
  'SELECT pg_terminate_backend(pg_backend_pid())::text',
];

/** All that Prisma sends to open and end a transaction. */
const CONTROL = /^(?:BEGIN|COMMIT|ROLLBACK|SET TRANSACTION ISOLATION LEVEL [A-Z ]+)$/;

/** `Driver.transaction` for an adapter that keeps its connections to itself. */
export function runOnAdapter<T>(
  client: Client,
  work: Work<Client, T>,
  abort: AbortController,
  isolation: Isolation,
): Promise<T> {
  return runInOrmTransaction(work, abort, async (body) => {
    const transaction = await start(client, isolation);
    const plain = clientIn(client._originalClient, transaction);
    const send = (text: string, values: readonly unknown[] = []) =>
      inEmptyContext(async () => await plain.$queryRawUnsafe(text, ...values));
    const guards: TxGuard[] = [];
    try {
      await body({
        connection: connectionOf(client, transaction, abort),
        run: oneAtATime(abort.signal, send),
        guardTx(session) {
          guards.push(session.guard);
          return txOf(client, session);
        },
      });
    } catch (error) {
      // Above READ COMMITTED, we take session locks ourselves for a moment.
      const mayHoldState = isolation !== 'read committed' || guards.some((guard) => guard.mayHoldSessionState);
      if (abort.signal.aborted && (mayHoldState || abort.signal.reason instanceof ReadOnlyConnection)) {
        for (const text of HANG_UP) await send(text).catch(ignore);
      }
      await end(client, 'rollback', transaction).catch(ignore);
      throw error;
    }
    await end(client, 'commit', transaction);
  });
}

/**
 * `Driver.transaction` for an adapter on the application's pool. The pg driver owns the transaction, so that plain
 * queries join too, and so that Prisma cannot end it under them, as `$disconnect` would.
 */
export function runOnPool<T>(
  client: Client,
  pool: Pool,
  work: Work<Client, T>,
  abort: AbortController,
  isolation: Isolation,
): Promise<T> {
  const inTransaction: Work<PoolClient, T> = async (open) => {
    const connection = open.connection as Connection;
    const [transaction, isOurs] = await withReservedClient(
      pool,
      withoutControl(connection.client),
      async (isTaken) => [await start(client, isolation), isTaken()] as const,
    );
    let outcome: 'commit' | 'rollback' = 'rollback';
    try {
      checkShape(LIBRARY, isOurs, 'an adapter that takes its connections from its pool');
      const value = await work({
        connection: { ...connection, ...connectionOf(client, transaction, abort) },
        run: open.run,
        guardTx: (session) => txOf(client, session),
      });
      outcome = 'commit';
      return value;
    } finally {
      await end(client, outcome, transaction).catch(ignore);
    }
  };
  return pgDriver(pool).transaction(inTransaction, abort, isolation);
}

/** As much of a pg client as the adapter uses. A handler's own control statements have become savepoints by now. */
function withoutControl(client: PoolClient): PoolClient {
  const query = async (config: { text: string }) => (CONTROL.test(config.text) ? {} : client.query(config));
  return { query, on: ignore, removeListener: ignore } as unknown as PoolClient;
}

/** Not through `$transaction`, which an extension may have replaced. */
async function start(client: Client, isolation: Isolation): Promise<Transaction> {
  const settings = { isolationLevel: LEVELS[isolation], maxWait: NEVER_MS, timeout: NEVER_MS };
  return { kind: 'itx', ...(await client._engine.transaction('start', {}, settings)) };
}

function end(client: Client, action: 'commit' | 'rollback', transaction: Transaction): Promise<unknown> {
  return client._engine.transaction(action, {}, transaction);
}

function connectionOf(client: Client, transaction: Transaction, abort: AbortController): PrismaConnection {
  return { requestHandler: client._requestHandler, transaction, abort };
}

function txOf(client: Client, session: Session): Client {
  return clientIn(client, routedTransaction({ session, isNested: false }));
}
