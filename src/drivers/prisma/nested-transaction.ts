import { type Client, clientIn, type Route, routedTransaction, type TransactionOptions } from './client.ts';

/** What `$transaction(callback)` passes on. */
export interface CallbackCall {
  readonly callback: (tx: Client) => unknown;
  readonly options?: TransactionOptions;
}

/** What `$transaction([…])` passes on. */
export interface ListCall {
  readonly promises: readonly { requestTransaction(transaction: object): PromiseLike<unknown> }[];
  readonly options?: TransactionOptions;
}

const MODES = new Map([
  ['ReadUncommitted', 'ISOLATION LEVEL READ UNCOMMITTED'],
  ['ReadCommitted', 'ISOLATION LEVEL READ COMMITTED'],
  ['RepeatableRead', 'ISOLATION LEVEL REPEATABLE READ'],
  ['Serializable', 'ISOLATION LEVEL SERIALIZABLE'],
]);

export function nestCallback(client: Client, route: Route, { callback, options }: CallbackCall): Promise<unknown> {
  return inSavepoint(client, route, options, (inner) => callback(clientIn(client, routedTransaction(inner))));
}

export function nestList(client: Client, route: Route, { promises, options }: ListCall): Promise<unknown> {
  return inSavepoint(client, route, options, async (inner) => {
    // Prisma's own lock holds each operation back until all are ready to be sent together.
    const transaction = { ...routedTransaction(inner), kind: 'batch', lock: Promise.resolve() };
    const results: unknown[] = [];
    for (const operation of promises) results.push(await operation.requestTransaction(transaction));
    return results;
  });
}

export function notAnOperation(value: unknown): boolean {
  return Object(value)[Symbol.toStringTag] !== 'PrismaPromise';
}

async function inSavepoint(
  client: Client,
  route: Route,
  options: TransactionOptions | undefined,
  work: (inner: Route) => unknown,
): Promise<unknown> {
  const { session } = route;
  const isOutermost = session.kind === 'instance' && !route.isNested;
  // As in Prisma, the client's default is for a transaction that is not inside another.
  const fallback = isOutermost ? client._engineConfig.transactionOptions.isolationLevel : undefined;
  const level = options?.isolationLevel ?? fallback;
  const modes = level ? MODES.get(level) : '';
  if (modes === undefined) throw session.refuse(`PostgreSQL has no isolation level "${level}".`);
  if (route.own?.isRolledBack) return work(route);

  const own = { isRolledBack: false };
  return session.transaction(async () => {
    try {
      return await work({ ...route, isNested: true, ...(isOutermost && { own }) });
    } catch (error) {
      own.isRolledBack = true;
      throw error;
    }
  }, modes);
}
