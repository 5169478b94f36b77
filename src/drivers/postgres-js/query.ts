import { ignore } from '../../common/errors.ts';
import type { Session as Loan } from '../../guard/session.ts';
import type { Scopes } from './scopes.ts';

/**
 * A query waits to be awaited, and may be a fragment that never is. Every way to start one leads to its `handler`,
 * and the connection ends it through `resolve` or `reject`. Those three are not public.
 */
export interface Query extends Promise<object[]> {
  readonly strings: readonly string[];
  readonly args: readonly unknown[];
  /** From version 4: the SQL in full, and the queries of a batch. */
  readonly text?: string;
  readonly parts?: readonly Query[];
  handler: (query: Query) => void;
  resolve(result: unknown): void;
  reject(error: unknown): void;
  cursor(...args: unknown[]): Partial<AsyncIterable<unknown>>;
  raw(): Query;
}

export function isQuery(value: unknown): value is Query {
  return value instanceof Promise;
}

/** Makes `query` go through `loan` whenever it is started. `unsafe` sends what the loan wants in its place. */
export function guardQuery(query: Query, loan: Loan, scopes: Scopes, unsafe: (text: string) => Query): Query {
  const { handler, cursor } = query;

  async function start(): Promise<void> {
    // A query that nobody awaits must not end the process.
    query.catch(ignore);
    const text = textOf(query);
    await loan.query(text, async (allowed) =>
      allowed === text ? sendAndWatch(query, handler, scopes) : query.resolve(await scopes.watch(unsafe(allowed))),
    );
  }
  query.handler = Object.assign(() => void start().catch((error: unknown) => query.reject(error)), handler);

  // A ROLLBACK would wait for ever behind a cursor that is left open, and no timeout of the server's covers that.
  query.cursor = (...args) => {
    const givingUp = (read: unknown) =>
      typeof read === 'function'
        ? (rows: unknown) => Promise.race([read(rows), scopes.abandoned.then((reason) => Promise.reject(reason))])
        : read;
    const batches = cursor.apply(query, args.map(givingUp));
    void scopes.abandoned.then(() => batches[Symbol.asyncIterator]?.().return?.());
    return batches;
  };
  return query;
}

function textOf({ parts, text, strings, args }: Query): string {
  return parts?.map(textOf).join('\n;') ?? text ?? strings.reduce((all, part, at) => all + spell(args[at - 1]) + part);
}

/** A fragment is spliced in, and so is a list of them. Other values are parameters or quoted names. */
function spell(value: unknown): string {
  if (isQuery(value)) return textOf(value);
  return Array.isArray(value) && value.some(isQuery) ? ` ${value.map(spell).join(' ')}` : '$1';
}

/** Settles when the connection is done with `query`. Awaiting it would not do: a cursor's promise never settles. */
function sendAndWatch(query: Query, send: Query['handler'], scopes: Scopes): Promise<void> {
  return new Promise((resolve, reject) => {
    before(query, 'resolve', () => resolve());
    before(query, 'reject', (error) => {
      scopes.note(error);
      reject(error);
    });
    send(query);
  });
}

/** Calls `listener` ahead of the method, even if that is replaced, as a cursor does for each batch. */
function before(query: Query, name: 'resolve' | 'reject', listener: (outcome: unknown) => void): void {
  let method = query[name];
  Object.defineProperty(query, name, {
    get: () => (outcome: unknown) => {
      listener(outcome);
      method.call(query, outcome);
    },
    set(replacement) {
      method = replacement;
    },
  });
}
