import type { PoolClient } from 'pg';
import { ignore } from '../../common/errors.ts';
import { inCallbackScope } from '../../guard/context.ts';
import { handled } from '../../guard/joining.ts';
import type { Throwaway } from './throwaway.ts';

/** Holds a client of the throwaway database while `use` runs. */
export function withClient<T>({ connect }: Throwaway, use: (client: PoolClient) => Promise<T>): Promise<T> {
  return handled(connect().then((client) => use(client).finally(() => client.release())));
}

/** What a library's `transaction(callback)` does, on a pg client. */
export function inTransaction<T>(
  client: PoolClient,
  [begin, commit, rollback]: readonly [string, string, string],
  work: () => T,
): Promise<Awaited<T>> {
  return inCallbackScope(async (): Promise<Awaited<T>> => {
    await client.query(begin);
    try {
      const value = await work();
      await client.query(commit);
      return value;
    } catch (error) {
      await client.query(rollback).catch(ignore);
      throw error;
    }
  });
}
