import type { Session as Loan } from '../guard/session.ts';
import { abortIfDisconnected } from './orm-transaction.ts';

/** The parts of a Prisma client, and of its `tx`, that we use. */
export interface Client {
  readonly $parent: Client;
  $extends(extension: object): Client;
  $transaction<T>(work: (tx: Client) => Promise<T>, options?: object): Promise<T>;
  $queryRawUnsafe(sql: string, ...values: unknown[]): Promise<object[]>;
  $executeRawUnsafe(sql: string): Promise<number>;
}

/** What a query extension is called with. */
export interface Operation {
  readonly model?: string;
  readonly args: unknown;
  query(args: unknown): Promise<unknown>;
}

const NO_SUCH_RECORD = 'P2025';

/**
 * Runs one of the handler's operations through `loan`. `plain` is the same transaction, without extensions.
 * Each waits its turn: Prisma would batch those of one tick, stop at the first error, and resolve the rest unsent.
 */
export async function guardQuery(
  { model, args, query }: Operation,
  plain: Client,
  loan: Loan,
  abort: AbortController,
): Promise<unknown> {
  // Raw SQL comes as a list that starts with the text, or as a template. A model's own SQL never ends a transaction.
  const sql: string = model ? '' : Array.isArray(args) ? args[0] : Object(args).sql;
  let notFound: unknown;
  const send = async (allowed: string) => {
    try {
      return await (allowed === sql ? query(args) : plain.$executeRawUnsafe(allowed));
    } catch (error) {
      // This is an answer, which a handler may catch: no SQL has failed.
      if (Object(error).code !== NO_SUCH_RECORD) throw error;
      notFound = error;
    }
  };
  const ping = () => plain.$executeRawUnsafe('SELECT 1');
  const result = await loan.query(sql, (allowed) => abortIfDisconnected(send(allowed), abort, ping));
  if (notFound) throw notFound;
  return result;
}

/** `tx`, with its nested transactions going through `loan`. A list of operations becomes one too. */
export function lendPrisma(tx: Client, loan: Loan): Client {
  const $transaction = (work: ((tx: Client) => Promise<unknown>) | PromiseLike<unknown>[]) =>
    loan.transaction(() => (Array.isArray(work) ? inOrder(work) : work(lendPrisma(tx, loan))));
  return new Proxy(tx, { get: (target, key) => (key === '$transaction' ? $transaction : Reflect.get(target, key)) });
}

async function inOrder(operations: readonly PromiseLike<unknown>[]): Promise<unknown[]> {
  const results: unknown[] = [];
  for (const operation of operations) results.push(await operation);
  return results;
}
