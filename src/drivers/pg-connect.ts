import type { Pool, PoolClient } from 'pg';

/** What we read of pg-pool's private state. If a release changes it, a hung connect is left to the pool. */
interface PoolInternals {
  readonly _clients?: (PoolClient & { _connecting?: boolean })[];
  readonly _pendingQueue?: { callback: unknown }[];
}

/** Takes a client from the pool, with `onError` listening from the first moment. Gives up when `signal` fires. */
export function connect(pool: Pool, signal: AbortSignal, onError: (error: unknown) => void): Promise<PoolClient> {
  const internals = pool as PoolInternals;
  const older = new Set(internals._clients);
  return new Promise((resolve, reject) => {
    // A callback, since the server's last words can be read before a promise would resolve.
    const receive = (error: Error | undefined, client: PoolClient | undefined) => {
      signal.removeEventListener('abort', giveUp);
      if (!client) reject(error);
      else if (signal.aborted) client.release();
      else resolve(client.on('error', onError));
    };

    // By default a pool waits for ever, so each connect that we walked away from would keep a place in it, until the
    // application had none left. It offers no public way to take a request back.
    const giveUp = () => {
      reject(signal.reason);
      if (pool.options?.connectionTimeoutMillis) return;
      const place = internals._pendingQueue?.findIndex(({ callback }) => callback === receive) ?? -1;
      if (place >= 0) internals._pendingQueue?.splice(place, 1);
      else internals._clients?.find((client) => client._connecting && !older.has(client))?.connection?.stream.destroy();
    };

    signal.addEventListener('abort', giveUp, { once: true });
    pool.connect(receive);
  });
}
