import type { Pool } from 'pg';
import { hasMethods } from '../../common/check.ts';
import type { Session } from '../../guard/session.ts';
import { isPool } from '../libraries.ts';
import { checkShape, type Library } from '../seams.ts';

export const LIBRARY: Library = { where: 'prismaDriver', versions: 'Prisma 7.10 and 8.0' };

/** What we use of a Prisma 7 client, and of its `tx`. The members that start with `_` are not public. */
export interface Client {
  /** Every client that `$extends` makes inherits from this one. */
  readonly _originalClient: Client;
  readonly _requestHandler: RequestHandler;
  readonly _engine: { transaction(action: string, headers: object, argument: object): Promise<{ id: string }> };
  readonly _engineConfig: {
    readonly adapter?: { readonly externalPool?: unknown };
    readonly transactionOptions: TransactionOptions;
  };
  _createItxClient(transaction: Transaction, scopeId: string, scopeState: object): Client;
  _createPrismaPromise(start: (transaction?: Transaction) => Promise<unknown>): PromiseLike<unknown>;
  $queryRawUnsafe(sql: string, ...values: unknown[]): Promise<object[]>;
}

export interface TransactionOptions {
  readonly isolationLevel?: string;
}

/** Takes each operation once the extensions have run, and before it is merged with others. */
export interface RequestHandler {
  readonly dataloader: object;
  request(request: Request): Promise<unknown>;
}

export interface Request {
  /** Not set for raw SQL. */
  readonly modelName?: string;
  readonly protocolQuery: {
    readonly action: string;
    readonly query: { readonly arguments?: Record<string, unknown> };
  };
  readonly transaction?: Transaction | undefined;
}

/** Prisma hands this from a `tx`, or from a list of operations, to each request. */
export interface Transaction {
  readonly kind: 'itx' | 'batch';
  readonly id: string;
  /** Set if the transaction is not Prisma's, but stands for a session of a handler. */
  readonly route?: Route;
}

export interface Route {
  readonly session: Session;
  /** Within a `$transaction`. */
  readonly isNested: boolean;
  /** Set within a `$transaction` on the instance. */
  readonly own?: { isRolledBack: boolean };
}

/** Prisma knows no such id, so a request that got past the seam would be rejected. */
export function routedTransaction(route: Route): Transaction {
  return { kind: 'itx', id: 'hookonce', route };
}

/** A `tx` with the models and extensions of `client`. */
export function clientIn(client: Client, transaction: Transaction): Client {
  return client._createItxClient(transaction, transaction.id, { stack: [] });
}

/** The transaction that `client` is the `tx` of, if any. */
export function transactionOf(client: Client): Transaction | undefined {
  let found: Transaction | undefined;
  const note = async (transaction?: Transaction) => {
    found = transaction;
  };
  void client._createPrismaPromise(note).then();
  return found;
}

/** The pool that the application gave to the adapter. One that the adapter made is out of reach. */
export function poolOf(client: Client): Pool | undefined {
  const pool = client._engineConfig.adapter?.externalPool;
  return isPool(pool) ? pool : undefined;
}

export function checkClient(client: Client): void {
  const original = Object(client._originalClient);
  const canBind = hasMethods(original, '_createItxClient', '_createPrismaPromise');
  const probe: Transaction = { kind: 'itx', id: 'probe' };
  checkShape(LIBRARY, canBind && transactionOf(clientIn(client, probe)) === probe, 'a known way to make a tx');
  const hasEngine = hasMethods(original._engine, 'transaction') && original._engineConfig?.transactionOptions;
  checkShape(LIBRARY, hasEngine, 'an engine of a known shape');
  checkShape(LIBRARY, original._requestHandler?.dataloader?.batches, 'a request handler of a known shape');
}
