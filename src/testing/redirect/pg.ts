import type { Pool, PoolClient } from 'pg';
import { hasMethods } from '../../common/check.ts';
import { ignore } from '../../common/errors.ts';
import { isPool } from '../../drivers/libraries.ts';
import { handled } from '../../guard/joining.ts';
import { type Callback, callbackIn } from '../pool-calls.ts';
import type { Throwaway } from './throwaway.ts';

// The libraries that run on pg clients. Each is given a client of the throwaway database when it asks for a connection.

interface DataSource {
  readonly isInitialized: boolean;
  readonly driver: object;
  buildMetadatas(): Promise<void>;
}

/** Resolves to false if `instance` belongs to none of those libraries. */
export async function redirectPg(instance: object, to: Throwaway): Promise<boolean> {
  if (isPool(instance)) redirectPool(instance, to);
  else if (hasMethods(instance, 'acquire', 'release')) redirectKnexPool(instance, to);
  else if (hasMethods(instance, 'acquireConnection', 'releaseConnection')) redirectKnexClient(instance, to);
  else if (hasMethods(instance, 'buildMetadatas')) await redirectDataSource(instance as DataSource, to);
  else return false;
  return true;
}

function redirectPool(pool: Pool, { sandbox, connect }: Throwaway): void {
  const connectFor = (callback: Callback) =>
    void connect().then(
      (client) => callback(undefined, client, client.release),
      (error: unknown) => callback(error, undefined, ignore),
    );
  sandbox.replace(pool, 'connect', (_self, args) => {
    const callback = callbackIn(args);
    return callback ? connectFor(callback) : handled(connect());
  });

  // A `connect` that was bound earlier skips the above. The pool seems full to it, so that it joins the line.
  sandbox.replace(pool, '_isFull', () => true);
  sandbox.replace(Object(pool)._pendingQueue, 'push', (_self, [waiter]) => connectFor(Object(waiter).callback));
  sandbox.replace(pool, '_pulseQueue', (_self, args, proceed) => sandbox.leave(() => proceed(args)));
}

function redirectKnexPool(pool: object, to: Throwaway): void {
  const { take, giveBack } = knexConnections(to);
  to.sandbox.replace(pool, 'acquire', () => ({ promise: take(), abort: ignore }));
  to.sandbox.replace(pool, 'release', (_self, args, proceed) => giveBack(args[0]) || proceed(args));
}

/** Knex has no pool if it was given no `connection`, as where a test leaves DATABASE_URL unset. */
function redirectKnexClient(client: object, to: Throwaway): void {
  const { take, giveBack } = knexConnections(to);
  to.sandbox.replace(client, 'acquireConnection', take);
  to.sandbox.replace(client, 'releaseConnection', async (_self, args, proceed) => giveBack(args[0]) || proceed(args));
}

function knexConnections({ connect }: Throwaway) {
  const taken = new Set<unknown>();
  return {
    async take(): Promise<PoolClient> {
      const client = await connect();
      taken.add(client);
      return client;
    },
    giveBack(client: unknown): boolean {
      if (!taken.delete(client)) return false;
      (client as PoolClient).release();
      return true;
    },
  };
}

/** A DataSource that is not initialized has no pool, and has not read its entities. */
async function redirectDataSource(dataSource: DataSource, { sandbox, connect }: Throwaway): Promise<void> {
  if (!dataSource.isInitialized) await dataSource.buildMetadatas();
  for (const name of ['obtainMasterConnection', 'obtainSlaveConnection']) {
    sandbox.replace(dataSource.driver, name, () => connect().then((client) => [client, client.release]));
  }
  // For a service that initializes on first use, which would connect, and might run migrations.
  sandbox.replace(dataSource, 'initialize', async () => dataSource);
}
