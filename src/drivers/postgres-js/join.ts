import { ignore } from '../../common/errors.ts';
import { bindContext, currentContext, inEmptyContext } from '../../guard/context.ts';
import { destinationOf, handled } from '../../guard/joining.ts';
import type { TxGuard } from '../../guard/tx-guard.ts';
import { addSeam } from '../seams.ts';
import {
  cancelledError,
  type Handler,
  handlerOf,
  type Instance,
  markHandled,
  poolOf,
  type Query,
  type Sql,
} from './internals.ts';
import { FILE_PATH, sendQuery } from './send.ts';
import { IS_ROUTED, joinedBegin, joinedReserve } from './session-sql.ts';

/** Leads from a query to its instance. In the global registry, since one copy of hookonce adds the seam for all. */
const INSTANCE = Symbol.for('hookonce.postgres-js.instance.1');

const OWN_CONNECTION =
  "A query cannot join the event's transaction, because it comes from a transaction or a reserved connection that was " +
  'opened outside the handler, or from a begin, reserve or file that was taken off sql before the driver was made. ' +
  'Call it as sql.begin, sql.reserve or sql.file in the handler, or run the query in outsideTransaction.';

/** Sends what a handler's code runs on the instance through the event's transaction. */
export function joinInstance(instance: Instance): void {
  const { sql, library } = instance;

  addSeam(library, sql, 'begin', (_self, args, proceed) => {
    if (!currentContext()) return proceed(args);
    const callback = bindContext(args.at(-1) as (sql: Sql) => unknown);
    const mark = connectionMarker();
    const onPool = () => proceed([...args.slice(0, -1), (transaction: Sql) => callback(mark(transaction))]);
    return takeConnection(instance, onPool, (guard, check) => joinedBegin(instance, guard, args, check));
  });

  addSeam(library, sql, 'reserve', (_self, args, proceed) => {
    if (!currentContext()) return proceed(args);
    const mark = connectionMarker();
    const onPool = () => {
      const request = proceed(args) as Promise<Sql>;
      request.then(mark, ignore);
      return request;
    };
    return takeConnection(instance, onPool, async (guard) => joinedReserve(instance, guard));
  });

  // The path is not kept on the query, and postgres.js would send the text straight to the pool.
  addSeam(library, sql, 'file', (_self, args, proceed) =>
    Object.assign(proceed(args) as Query, { [FILE_PATH]: args[0] }),
  );

  // Each has a connection of its own, and callbacks that outlive the handler.
  for (const name of ['listen', 'subscribe'].filter((name) => typeof Object(sql)[name] === 'function')) {
    addSeam(library, sql, name, (_self, args, proceed) => inEmptyContext(() => proceed(args)));
  }

  // `sql` itself is a function, so the seam for queries is on their prototype, which all instances share.
  const probe = sql.unsafe('');
  addSeam<Query>(library, Object.getPrototypeOf(probe), 'handle', (query, args, proceed) => {
    if (!query.executed) route(query);
    return proceed(args);
  });
  for (const part of [instance.handler, poolOf(probe) as object]) {
    if (!(INSTANCE in part)) Object.defineProperty(part, INSTANCE, { value: instance });
  }
}

function route(query: Query): void {
  // postgres.js calls these in the context of a socket.
  if (query.forEachFn) query.forEachFn = bindContext(query.forEachFn);
  if (query.cursorFn) query.cursorFn = bindContext(query.cursorFn);
  const { handler } = query;
  if (currentContext() && !(IS_ROUTED in handler))
    query.handler = Object.assign(() => dispatch(query, handler), handler);
}

function dispatch(query: Query, handler: Handler): void {
  const instance: Instance | undefined = Object(handler)[INSTANCE] ?? Object(poolOf(query))[INSTANCE];
  const destination = instance && destinationOf(instance.sql);
  // A socket keeps the context that it was made in, and goes on to serve other callers.
  const onPool = () => inEmptyContext(() => handler(query));
  const refuse = (error: unknown) => {
    markHandled(query);
    query.reject(error);
  };

  if (!instance || !destination) onPool();
  else if (destination instanceof Promise) destination.then(onPool, refuse);
  // Version 3's `begin` sends its BEGIN through the pool, and asks to be told the connection.
  else if (!isForPool(instance, query, handler) || query.options.onexecute) refuse(destination.refuse(OWN_CONNECTION));
  else {
    const session = destination.checkOut();
    sendQuery(instance, session, query, () => session.release());
  }
}

function isForPool(instance: Instance, query: Query, handler: Handler): boolean {
  return handler === instance.handler || FILE_PATH in query;
}

/** A connection that was asked for in `outsideTransaction` stays outside, wherever it is used. */
function connectionMarker(): (sql: Sql) => Sql {
  if (!currentContext()?.isOutside) return (sql) => sql;
  return (sql) => {
    Object.assign(handlerOf(sql), { [IS_ROUTED]: true });
    return sql;
  };
}

/** For `begin` and `reserve`, whose promise has `cancel` and `signal` in version 4. */
function takeConnection(
  { sql, version }: Instance,
  onPool: () => unknown,
  joined: (guard: TxGuard, throwIfCancelled: () => void) => Promise<unknown>,
): unknown {
  const destination = destinationOf(sql);
  if (!destination) return inEmptyContext(onPool);
  const own = new AbortController();
  const signals: (AbortSignal | undefined)[] = [own.signal];
  const throwIfCancelled = () => {
    if (signals.some((signal) => signal?.aborted)) throw cancelledError();
  };
  const result =
    destination instanceof Promise
      ? destination.then(throwIfCancelled).then(() => inEmptyContext(onPool))
      : joined(destination, throwIfCancelled);
  const signal = (given?: AbortSignal) => {
    signals.push(given);
    return result;
  };
  return Object.assign(handled(result), version === 4 && { cancel: async () => own.abort(), signal });
}
