import type { PoolClient } from 'pg';
import { invalidOption } from '../../common/check.ts';
import { untilAborted } from '../../common/deadline.ts';
import { ignore } from '../../common/errors.ts';
import type { Driver } from '../driver.ts';
import { checkLibrary, isPool } from '../libraries.ts';
import { ASSUMED_CONNECTIONS } from '../orm-transaction.ts';
import { mustClose } from '../pg/connect.ts';
import { pgDriver } from '../pg/driver.ts';
import { runInOrmTransactionOn } from '../pg/orm-transaction.ts';
import { joinKnex } from './join.ts';
import { type Transaction, wrapKnexTx } from './wrap-tx.ts';

interface Knex<Tx> {
  transaction<T>(scope: (trx: Tx) => Promise<T>): Promise<T>;
}

interface Client {
  acquireConnection(): Promise<PoolClient>;
  releaseConnection(connection: PoolClient): unknown;
}

/** Runs hookonce on Knex, with the `pg` client. `tx` is a `Knex.Transaction`. */
export function knexDriver<Tx>(knex: Knex<Tx>): Driver<Tx> {
  checkLibrary('knexDriver', knex);
  const { client } = Object(knex);
  if (client.dialect !== 'postgresql' || client.driverName !== 'pg') {
    throw invalidOption('knexDriver', `this Knex instance uses ${client.driverName}. Write \`client: 'pg'\`.`);
  }
  joinKnex(client);
  const { connectionPool } = client.config;
  const onPool = isPool(connectionPool) ? pgDriver(connectionPool, 'knexDriver') : undefined;
  return {
    connections: onPool?.connections ?? client.pool?.max ?? ASSUMED_CONNECTIONS,
    instances: () => [client.pool ?? client, ...(onPool?.instances() ?? [])],
    transaction: (work, abort, isolationLevel) =>
      withConnection(client, abort, (connection) =>
        runInOrmTransactionOn(connection, work, abort, (body) => {
          const scope = (trx: Transaction) => {
            // Knex calls this callback even after a BEGIN that failed.
            if (trx.isCompleted()) return;
            body((guarded, session) => wrapKnexTx(trx, guarded, session) as Tx).then(trx.commit, trx.rollback);
          };
          const config = { connection, isolationLevel, doNotRejectOnRollback: false };
          return (knex as Pick<Transaction, 'transaction'>).transaction(scope, config);
        }),
      ),
  };
}

/** Holds a connection while `use` runs. Losing the connection fires `abort`, and after `abort` it is closed. */
async function withConnection<T>(
  client: Client,
  abort: AbortController,
  use: (connection: PoolClient) => Promise<T>,
): Promise<T> {
  const onConnectionLost = (error: unknown) => abort.abort(error);
  const release = (connection: PoolClient) => client.releaseConnection(connection.off('error', onConnectionLost));
  const acquiring = client.acquireConnection();
  const connection = await untilAborted(acquiring, abort.signal).catch((error: unknown) => {
    acquiring.then(release).catch(ignore);
    throw error;
  });
  try {
    return await use(connection.on('error', onConnectionLost));
  } finally {
    if (mustClose(connection, abort.signal)) {
      // The pool drops a connection only if it has seen it end, which is a tick after this callback.
      Object(connection).end(() => setImmediate(release, connection));
      connection.connection.stream.destroy();
    } else {
      release(connection);
    }
  }
}
