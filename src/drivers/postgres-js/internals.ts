import { hasMethods } from '../../common/check.ts';
import { ignore } from '../../common/errors.ts';
import { checkShape, type Library } from '../seams.ts';

// What hookonce knows of postgres.js beyond its manual.

/** Sends a query. The instance has one, and so has each transaction and each reserved connection. */
export type Handler = ((query: Query) => void) & { readonly cancel?: object };

/**
 * A query waits to be awaited, and may be a fragment that never is. Every way to start one calls `handle`, which calls
 * `handler` a promise later. The connection ends it through `resolve` or `reject`.
 */
export interface Query extends Promise<object[] & { readonly command?: string }> {
  strings: readonly string[];
  args: readonly unknown[];
  options: { readonly onexecute?: unknown };
  handler: Handler;
  readonly tagged: boolean;
  readonly executed: boolean;
  readonly cancelled?: unknown;
  /** Set for COPY. */
  readonly streaming?: boolean;
  readonly onlyDescribe?: boolean;
  cursorFn?: ((rows: unknown) => unknown) | undefined;
  forEachFn?: ((...args: unknown[]) => unknown) | undefined;
  resolve(result: unknown): void;
  reject(error: unknown): void;
  raw(): Query;
  /** Version 3. */
  readonly canceller?: object | null;
  /** Version 4: the queries of a batch. */
  readonly parts?: readonly Query[];
  /** Version 4: set when the query is sent. */
  readonly connection?: { destroy(): void; readonly lease: { readonly closed: Promise<never> } };
  /** Version 4: settles the promise, and leaves the query running. */
  readonly fulfil?: (result: unknown) => void;
  /** Version 4. */
  readonly build?: () => Statement;
}

export interface Sql {
  (...args: unknown[]): unknown;
  unsafe(text: string, values?: unknown[]): Query;
}

export interface ReservedSql extends Sql {
  release(): void;
}

export interface RootSql extends Sql {
  readonly options: { readonly max: number };
  /** What a cursor's callback returns to stop. */
  readonly CLOSE: object;
  begin(modes: string, work: (sql: Sql) => unknown): Promise<unknown>;
  reserve(): Promise<ReservedSql> & { cancel?(): unknown };
}

export interface Instance {
  readonly sql: RootSql;
  readonly library: Library;
  readonly version: 3 | 4;
  /** Sends a query to the pool. */
  readonly handler: Handler;
}

export interface Statement {
  readonly text: string;
  readonly values: readonly unknown[];
}

/** Sends nothing. Throws unless `value` has the members that the driver relies on. */
export function inspect(value: object, where: string): Instance {
  const sql = value as RootSql;
  const library = { where, versions: 'postgres.js 3.4 and 4' };
  const probe = typeof sql === 'function' ? sql`select ${1}` : undefined;
  checkShape(library, isQuery(probe) && hasMethods(probe, 'handle', 'handler', 'resolve', 'reject'), 'known queries');
  const query = probe as Query;
  const instance: Instance = { sql, library, version: query.build ? 4 : 3, handler: query.handler };
  const hasMembers = query.executed === false && poolOf(query) && sql.CLOSE && (!query.build || 'connection' in query);
  checkShape(library, hasMembers && canRead(instance, query), 'known queries');
  return instance;
}

function canRead(instance: Instance, probe: Query): boolean {
  try {
    return statementOf(instance, probe).text === 'select $1';
  } catch {
    return false;
  }
}

export function isQuery(value: unknown): value is Query {
  return value instanceof Promise;
}

/** The function that cancels a query is the one thing that an instance shares with its transactions. */
export function poolOf(query: Query): object | undefined {
  return query.canceller ?? query.handler.cancel;
}

export function handlerOf(sql: Sql): Handler {
  return sql.unsafe('').handler;
}

/** The SQL as postgres.js will send it, with all its fragments. Throws if it cannot be built. */
export function statementOf(instance: Instance, query: Query): Statement {
  if (query.parts) {
    const parts = query.parts.map((part) => statementOf(instance, part));
    return { text: parts.map(({ text }) => text).join('\n;'), values: parts.flatMap(({ values }) => values) };
  }
  if (query.build) return query.build();
  if (!query.tagged) return { text: String(query.strings[0]), values: query.args };
  // Version 3 builds a query only while sending it, but its helper for VALUES builds any fragment, in parentheses.
  const { sql } = instance;
  const values: unknown[] = [];
  return {
    text: Object(sql([[query]]))
      .build('values ', values, [], sql.options)
      .slice(1, -1),
    values,
  };
}

/** Makes `query` send `text`, which has no parameters, in place of its own SQL. */
export function replaceText(query: Query, text: string): void {
  const options = { simple: true, prepare: false };
  Object.assign(query, { strings: [text], args: [], tagged: false, built: null, options });
}

/** A refusal or a failure that nobody awaits must not end the process. The query's own `catch` would start it. */
export function markHandled(query: Query): void {
  void Promise.prototype.then.call(query, undefined, ignore);
}

/**
 * Makes the connection call `replacement` in place of a member of `query`. Returns a way to call the member itself, as
 * it is at that time: a cursor's iterator sets new ones for each batch.
 */
export function intercept(
  query: Query,
  name: 'resolve' | 'reject' | 'cursorFn',
  replacement: (value: unknown) => unknown,
): (value: unknown) => unknown {
  let member = query[name];
  Object.defineProperty(query, name, {
    get: () => replacement,
    set(next) {
      member = next;
    },
  });
  return (value) => member?.call(query, value);
}

/** As postgres.js reports what was cancelled before it was sent. */
export function cancelledError(): Error {
  return Object.assign(new Error('canceling statement due to user request'), { code: '57014' });
}
