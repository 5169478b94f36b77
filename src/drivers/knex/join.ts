import type { PoolClient } from 'pg';
import { currentContext, inCallbackScope, inEmptyContext } from '../../guard/context.ts';
import { destinationOf } from '../../guard/joining.ts';
import { isPool } from '../libraries.ts';
import { joinedClient } from '../pg/joined-client.ts';
import { addSeam } from '../seams.ts';

interface Client {
  readonly pool?: object;
  readonly config: { readonly connectionPool?: unknown };
  releaseConnection(connection: PoolClient): unknown;
}

const LIBRARY = { where: 'knexDriver', versions: 'Knex 3' };

const TIMED_OUT = "A query's own timeout ran out on the event's connection, where it cannot be taken back.";

/** On a connection that the pool did not give out: the function that releases it. */
const JOINED = Symbol.for('hookonce.joined');

/**
 * Has Knex hand a handler's code a connection in the event's transaction. The seams are on the class, since
 * `withUserParams` and each transaction make a new client. The pool is what they share.
 */
export function joinKnex(client: Client): void {
  const prototype: Client = Object.getPrototypeOf(client);

  addSeam(LIBRARY, prototype, 'acquireConnection', (self, args, proceed) => {
    if (!currentContext()) return proceed(args);
    // The pool's sockets and timers keep the context that they were made in, and go on to serve other callers.
    const acquire = () => inEmptyContext(() => proceed(args)) as Promise<PoolClient>;
    // Each copy of the client has an adapter of its own for a pg.Pool.
    const { connectionPool } = self.config;
    const pool = isPool(connectionPool) ? connectionPool : self.pool;
    const destination = pool && destinationOf(pool);
    if (!destination) return acquire();
    if (destination instanceof Promise) return destination.then(acquire);
    const joined = joinedClient(destination, { acquire, release: (real) => self.releaseConnection(real) });
    const release = () => {
      // The caller may try again, and the query that it gave up on is still going to run.
      if (Object(joined).__knex__disposed && destination.isOpen) destination.refuse(TIMED_OUT);
      joined.release();
    };
    return Promise.resolve(Object.assign(joined, { [JOINED]: release }));
  });

  addSeam(LIBRARY, prototype, 'releaseConnection', (_self, args, proceed) =>
    JOINED in Object(args[0]) ? Promise.resolve(Object(args[0])[JOINED]()) : inEmptyContext(() => proceed(args)),
  );

  addSeam(LIBRARY, prototype, 'transaction', (_self, args, proceed) => {
    // Without a callback, Knex passes a promise's `resolve`, and the transaction's code runs outside this call.
    const isCallback = currentContext() && !String(args[0]).includes('[native code]');
    return isCallback ? inCallbackScope(() => proceed(args)) : proceed(args);
  });
}
