import type { Pool, PoolClient } from 'pg';
import { hasMethods } from '../../common/check.ts';
import { LIBRARY } from '../prisma/client.ts';
import { checkShape } from '../seams.ts';

/** What we use of a Prisma 8 client. */
export interface Client {
  runtime(): Runtime;
  transaction(work: (tx: Tx) => unknown): Promise<unknown>;
  readonly stack: {
    /** Prisma sets these on each connection, since its codecs depend on them. */
    readonly target: { readonly sessionSettings?: Record<string, string> };
    readonly driver: { create(options: object): SqlDriver };
  };
}

export interface Tx {
  transaction(work: (tx: Tx) => unknown): unknown;
}

/** Runs plans through the middleware and the codecs. These members are meant for Prisma's own extensions. */
export interface Runtime {
  readonly driver: SqlDriver;
  connection(): Promise<unknown>;
  ensureSignatureChecked(): Promise<void>;
  queryableRoute(queryable: Queryable, scope: string, parent: () => unknown, options: object): Route;
  ea_startActivityOnRoute(route: Route, activity: unknown): unknown;
  ea_planContentHashFor(plan: unknown, scope: string, parent: unknown): unknown;
}

/** The runtime's ways to run a plan, bound to one queryable. */
export type Route = Record<'query' | 'execute' | 'preparedQuery' | 'preparedExecute', unknown>;

/** Stands in front of a `PoolDriver`, which it keeps in a private field. */
export interface SqlDriver {
  connect(binding: object): Promise<void>;
  acquireConnection(): Promise<{ beginTransaction(): Promise<object> }>;
  query(request: object): unknown;
}

/** Sends SQL on the pg clients that it acquires. */
export interface Queryable {
  readonly options: { readonly cursorDisabled: boolean };
  query(request: unknown): unknown;
  acquireClient(): Promise<PoolClient>;
  releaseClient(client: PoolClient): Promise<void>;
}

export interface PoolDriver extends Queryable {
  readonly pool: Pool;
}

export function checkRuntime(db: Client, runtime: Runtime): void {
  const methods = ['queryableRoute', 'ea_startActivityOnRoute', 'ea_planContentHashFor', 'ensureSignatureChecked'];
  checkShape(LIBRARY, hasMethods(runtime, 'connection', ...methods), 'a runtime of a known shape');
  const isKnown = hasMethods(runtime.driver, 'query') && hasMethods(db.stack?.driver, 'create') && db.stack.target;
  checkShape(LIBRARY, isKnown, 'a driver of a known shape');
}

/**
 * A copy of `driver` that takes its clients from `source`, and reads each answer whole. Prisma would open a
 * transaction around each cursor and COMMIT it even after an error, so no unique violation could be caught.
 */
export function queryableOn(driver: Queryable, source: Pick<Queryable, 'acquireClient' | 'releaseClient'>): Queryable {
  return Object.assign(Object.create(driver), source, { options: { ...driver.options, cursorDisabled: true } });
}
