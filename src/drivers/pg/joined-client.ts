import type { PoolClient } from 'pg';
import { ignore } from '../../common/errors.ts';
import type { TxGuard } from '../../guard/tx-guard.ts';
import { closeAfterUse } from './connect.ts';
import { type Connection, guardClient } from './guard-client.ts';
import { answerWith, parseQuery } from './query-forms.ts';

/** A pool's own way to take a client and give it back. */
export interface ClientSource {
  acquire(): Promise<PoolClient>;
  release(client: PoolClient, error: unknown): void;
}

/**
 * What a handler's code gets in place of a client from its pool. The code may keep it beyond the event: after a commit,
 * its next query takes a real client from `source`.
 */
export function joinedClient(guard: TxGuard, source: ClientSource): PoolClient {
  const session = guard.checkOut();
  const connection = guard.connection as Connection;
  const client = guardClient(connection, session);
  const { query: inTransaction } = client;
  let real: Promise<PoolClient> | undefined;
  let isReleased = false;

  function query(...args: unknown[]): unknown {
    if (guard.isOpen) return Reflect.apply(inTransaction, client, args);
    const form = parseQuery(args);
    const acquired = real ?? acquireAfterOutcome();
    real = isReleased ? undefined : acquired;
    const answer = acquired.then((found) => form.send(found, form.sql));
    if (isReleased) void answer.catch(ignore).then(() => giveBack(acquired));
    return answerWith(form, answer);
  }

  async function acquireAfterOutcome(): Promise<PoolClient> {
    try {
      await guard.joining.inside();
      // The first half of the session's transaction is gone, so the rest must never run.
      if (guard.hasTransaction(session)) throw guard.joining.refuseLateQuery();
      // The code listens for errors on the client that it was given, not on this one.
      return (await source.acquire()).on('error', ignore);
    } catch (error) {
      real = undefined;
      throw error;
    }
  }

  function giveBack(acquired: Promise<PoolClient>, error?: unknown): void {
    acquired.then((found) => source.release(found.off('error', ignore), error), ignore);
  }

  function release(error?: unknown): void {
    if (isReleased) return;
    isReleased = true;
    // The code counts on the pool to close a broken client, and so to drop its lock or its setting.
    if (session.release(Boolean(error)) && error && guard.isOpen) closeAfterUse(connection.client);
    if (real) giveBack(real, error);
    real = undefined;
  }

  const getTransactionStatus = () => (guard.hasTransaction(session) ? 'T' : 'I');
  return Object.assign(client, { query, release, getTransactionStatus });
}
