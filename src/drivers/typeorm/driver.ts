import type { PoolClient } from 'pg';
import { hasMethods, invalidOption } from '../../common/check.ts';
import { HookonceError } from '../../common/errors.ts';
import type { Isolation } from '../../guard/isolation.ts';
import type { Driver, Work } from '../driver.ts';
import { checkLibrary, isPool } from '../libraries.ts';
import { withClient } from '../pg/connect.ts';
import { joinPool } from '../pg/join-pool.ts';
import { runInOrmTransactionOn } from '../pg/orm-transaction.ts';
import { checkShape, scopeCallbacks } from '../seams.ts';

interface DataSource<Tx> {
  readonly manager: Tx;
  createQueryRunner(): unknown;
}

interface QueryRunner {
  readonly manager: { transaction(isolation: string, work: () => Promise<void>): Promise<void> };
  /** Where subscribers keep their notes until the commit. */
  readonly data: object;
  readonly broadcaster: { broadcast(event: string): Promise<void> };
  release(): Promise<void>;
}

const LIBRARY = { where: 'typeormDriver', versions: 'TypeORM 1' };

/**
 * Runs hookonce on TypeORM. `tx` is an `EntityManager` in the event's transaction.
 * The data source may be initialized later, but before the consumer is used.
 */
export function typeormDriver<Tx>(dataSource: DataSource<Tx>): Driver<Tx> {
  checkLibrary('typeormDriver', dataSource);
  const { type, poolSize, extra } = Object(dataSource).options;
  if (type !== 'postgres') {
    throw invalidOption('typeormDriver', `this DataSource has the type "${type}", but hookonce needs "postgres".`);
  }

  const { driver, manager } = Object(dataSource);
  checkShape(LIBRARY, hasMethods(driver, 'obtainMasterConnection'), 'a driver of a known shape');
  scopeCallbacks(LIBRARY, Object.getPrototypeOf(manager), 'transaction');
  for (const name of ['save', 'remove', 'softRemove', 'recover'])
    scopeCallbacks(LIBRARY, Object.getPrototypeOf(manager), name, true);
  // `initialize` makes a new pool each time.
  const joinedPool = () => {
    const pool: unknown = Object(dataSource).driver.master;
    if (!isPool(pool)) return undefined;
    joinPool(LIBRARY.where, pool);
    return pool;
  };
  joinedPool();

  /** A runner sends everything to what its `connect` resolves to. */
  const runnerOn = (client: PoolClient) =>
    Object.assign(dataSource.createQueryRunner() as QueryRunner, { connect: async () => client });

  /** The handler has a runner of its own, so that subscribers can still query at the commit, when it is revoked. */
  const handlerRunner = ({ data }: QueryRunner, guarded: PoolClient) =>
    Object.assign(runnerOn(guarded), { data, isTransactionActive: true, transactionDepth: 1, release: async () => {} });

  return {
    connections: Number(extra?.max ?? poolSize) || 10,
    instances: () => [Object(dataSource).driver.master ?? dataSource],
    async transaction<T>(work: Work<Tx, T>, abort: AbortController, isolation: Isolation) {
      const pool = joinedPool();
      if (!pool) {
        throw invalidOption('typeormDriver', 'the DataSource is not connected. Run `await dataSource.initialize()`.');
      }
      return withClient(pool, abort, async (client) => {
        const host = runnerOn(checkingCommit(client));
        const setUpAgain = () => host.broadcaster.broadcast('AfterTransactionStart');
        try {
          return await runInOrmTransactionOn<Tx, T>(
            client,
            (open) => work({ ...open, setUpAgain }),
            abort,
            (body) =>
              host.manager.transaction(isolation.toUpperCase(), () =>
                body((guarded) => handlerRunner(host, guarded).manager as Tx),
              ),
          );
        } catch (error) {
          // TypeORM wraps whatever its client throws, and only an error of our own is known not to be an outage.
          const { driverError } = Object(error);
          throw driverError instanceof HookonceError ? driverError : error;
        } finally {
          await host.release();
        }
      });
    },
  };
}

/**
 * Subscribers query between our last statement and COMMIT. If one aborts the transaction or rolls it back, PostgreSQL
 * answers that COMMIT without an error. Failing the query itself also keeps subscribers from hearing of a commit.
 */
function checkingCommit(client: PoolClient): PoolClient {
  async function commit(): Promise<unknown> {
    const wasOpen = Object(client).getTransactionStatus?.() !== 'I';
    const result = await client.query('COMMIT');
    if (wasOpen && result.command === 'COMMIT') return result;
    const problem =
      'Nothing was committed: a TypeORM subscriber swallowed an SQL error, or rolled back, before COMMIT.';
    throw new HookonceError('transaction_control', problem);
  }
  const query = (...args: unknown[]) => (args[0] === 'COMMIT' ? commit() : Reflect.apply(client.query, client, args));
  return Object.create(client, { query: { value: query } });
}
