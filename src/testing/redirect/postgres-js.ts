import { hasMethods } from '../../common/check.ts';
import { handlerOf, inspect, markHandled, poolOf, type Query, type Sql } from '../../drivers/postgres-js/internals.ts';
import { IS_ROUTED } from '../../drivers/postgres-js/session-sql.ts';
import { handled } from '../../guard/joining.ts';
import { OWN_CONNECTIONS, sqlOnPg } from './postgres-js-on-pg.ts';
import type { Throwaway } from './throwaway.ts';

/** The methods that take a connection, or send a query without the instance's handler. */
const METHODS = ['begin', 'reserve', 'file', 'listen', 'subscribe'];

const TAKEN_EARLIER = 'Call begin, reserve and file as methods of sql, and in the handler.';

export function isPostgresJs(instance: unknown): instance is Sql {
  return typeof instance === 'function' && hasMethods(instance, 'begin', 'unsafe');
}

/** Each query goes to the test's postgres.js instance if it has one of the same package, and otherwise through pg. */
export function redirectPostgresJs(sql: Sql, to: Throwaway): void {
  const { sandbox } = to;
  const real = sql.unsafe('');
  const queryPrototype: Query = Object.getPrototypeOf(real);
  const isOfSamePackage = (other: Sql) => Object.getPrototypeOf(other.unsafe('')) === queryPrototype;
  const standIn =
    to.instances.filter(isPostgresJs).find(isOfSamePackage) ?? sqlOnPg(inspect(sql, 'createTestConsumer'), to);
  const { canceller } = standIn.unsafe('');
  const handler = handlerOf(standIn);

  for (const name of METHODS.filter((method) => method in sql)) {
    sandbox.replace(sql, name, (_self, args) => {
      if (name in standIn) return Object(standIn)[name](...args);
      return handled(Promise.reject(to.refuse(`sql.${name}()`, OWN_CONNECTIONS)));
    });
  }

  function refuse(query: Query): void {
    markHandled(query);
    query.reject(to.refuse('A query on a connection of your real database', TAKEN_EARLIER));
  }

  sandbox.replace(queryPrototype, 'handle', (query, args, proceed) => {
    if (!query.executed && poolOf(query) === poolOf(real) && !(IS_ROUTED in query.handler)) {
      // Version 3's `begin` sends its BEGIN through the pool, and then keeps that connection.
      const isForPool = query.handler === real.handler && !query.options.onexecute;
      const refusal = Object.assign(() => refuse(query), query.handler, { [IS_ROUTED]: true });
      Object.assign(query, isForPool ? { handler, canceller } : { handler: refusal });
    }
    return proceed(args);
  });
}
