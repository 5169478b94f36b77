import type { PoolClient } from 'pg';
import { untilAborted } from '../../common/deadline.ts';
import type { Session } from '../../guard/session.ts';
import type { DriverTransaction, Work } from '../driver.ts';
import { runInOrmTransaction } from '../orm-transaction.ts';
import { guardClient } from './guard-client.ts';
import { sendStatements } from './send.ts';

/** Puts the library's own transaction object over a guarded client, to make the handler's `tx`. */
type WrapTx<Tx> = (guarded: PoolClient, session: Session) => Tx;

/**
 * `runInOrmTransaction`, for a library that opens its transaction on a pg client of our choosing. Our statements go
 * straight to that client, so the library's plugins cannot change them and its logger never sees a payload.
 */
export async function runInOrmTransactionOn<Tx, T>(
  client: PoolClient,
  work: Work<Tx, T>,
  abort: AbortController,
  begin: (body: (wrapTx: WrapTx<Tx>) => Promise<void>) => PromiseLike<unknown>,
): Promise<T> {
  const connection = { client, onConnectionLost: (error: unknown) => abort.abort(error) };
  const open = (wrapTx: WrapTx<Tx>): DriverTransaction<Tx> => ({
    connection,
    run: async (statements) => (await sendStatements(client, statements)).answers,
    guardTx: (session) => wrapTx(guardClient(connection, session), session),
  });
  try {
    return await runInOrmTransaction(work, abort, (body) => begin((wrapTx) => body(open(wrapTx))));
  } catch (error) {
    // A library may skip its ROLLBACK, or stop waiting for it. The next user of this client would commit our writes.
    if (!abort.signal.aborted && Object(client).getTransactionStatus?.() !== 'I') {
      await untilAborted(client.query('ROLLBACK'), abort.signal).catch(connection.onConnectionLost);
    }
    throw error;
  }
}
