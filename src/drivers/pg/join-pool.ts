import type { Pool, PoolClient } from 'pg';
import { hasCode, ignore } from '../../common/errors.ts';
import { bindContext, currentContext, inContext, inEmptyContext, NO_SCOPES } from '../../guard/context.ts';
import { destinationOf, handled } from '../../guard/joining.ts';
import { addSeam } from '../seams.ts';
import { joinedClient } from './joined-client.ts';
import { hasUnknownPrisma, UNKNOWN_PRISMA } from './unknown-prisma.ts';

type ConnectCallback = (error: unknown, client?: PoolClient, release?: PoolClient['release']) => void;

/** Makes `pool` hand a handler's code a client in the event's transaction. `pool.query` goes through `connect` too. */
export function joinPool(where: string, pool: Pool): void {
  const library = { where, versions: 'pg 8' };
  const isInside = () => currentContext()?.joining?.driver.instances().includes(pool) === true;

  addSeam(library, pool, 'connect', (_self, args, proceed) => {
    const context = currentContext();
    if (!context) return proceed(args);
    const callback = typeof args[0] === 'function' ? (args[0] as ConnectCallback) : undefined;
    // A socket keeps the context that it was made in, and goes on to serve other callers.
    const connect = (given: unknown[] = []) => inEmptyContext(() => proceed(given)) as Promise<PoolClient>;

    const { reserved } = context;
    if (reserved?.pool === pool && reserved.client) {
      const client = reserved.client as PoolClient;
      reserved.client = undefined;
      return answer(Promise.resolve(client), callback);
    }

    const destination = destinationOf(pool);
    if (!destination) return connect(callback ? [bindContext(callback)] : args);
    if (destination instanceof Promise)
      return answer(
        destination.then(() => connect()),
        callback,
      );
    if (hasUnknownPrisma(pool)) return answer(Promise.reject(destination.refuse(UNKNOWN_PRISMA)), callback);
    const source = {
      acquire: connect,
      release: (client: PoolClient, error: unknown) => client.release(error as Error),
    };
    return answer(Promise.resolve(joinedClient(destination, source)), callback);
  });

  // A query that nobody awaits used to be harmless. If it fails the attempt, or is refused, the log says so already.
  addSeam(library, pool, 'query', (_self, args, proceed) => {
    const result = proceed(args);
    if (!(result instanceof Promise) || !isInside()) return result;
    const isJoined = currentContext()?.joining?.guard?.isOpen && !currentContext()?.isOutside;
    const watched: Promise<unknown> = result.catch((error: unknown) => {
      if (isJoined || hasCode(error, 'transaction_ended')) watched.catch(ignore);
      throw error;
    });
    return watched;
  });

  // Whoever releases a client runs the callback of the next caller in the pool's queue.
  addSeam(library, pool, '_pulseQueue', (_self, args, proceed) => inEmptyContext(() => proceed(args)));

  // A `connect` that was bound before set-up skips the seam above. So inside a handler the pool claims to be
  // full. The request then goes to the pool's queue, whose `push` sends it through the seam after all.
  addSeam(library, pool, '_isFull', (_self, args, proceed) => isInside() || proceed(args));
  addSeam(library, Object(pool)._pendingQueue, 'push', (_self, args, proceed) =>
    isInside() ? pool.connect(Object(args[0]).callback) : proceed(args),
  );
}

/**
 * Runs a library's call so that `pool` gives it `client`, which stays ours to release. `use` is told whether the
 * library has taken it: if not, the library is on another pool.
 */
export function withReservedClient<T>(pool: Pool, client: PoolClient, use: (isTaken: () => boolean) => T): T {
  const reserved = { pool, client: Object.assign(client, { release: ignore }) as unknown };
  return inContext({ scopes: NO_SCOPES, reserved }, () => use(() => !reserved.client));
}

/** Hands over the client as the caller of `connect` asked: through its callback, or as a promise. */
function answer(client: Promise<PoolClient>, callback: ConnectCallback | undefined): Promise<PoolClient> | undefined {
  if (!callback) return handled(client);
  client.then(
    (found) => callback(undefined, found, found.release),
    (error: unknown) => callback(error, undefined, ignore),
  );
  return undefined;
}
