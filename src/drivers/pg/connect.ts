import type { Pool, PoolClient } from 'pg';
import { backgroundTimer } from '../../common/deadline.ts';

type NewClient = PoolClient & { _connecting?: boolean };

/** What we read of pg-pool's private state. If a release changes it, a hung connect is left to the pool. */
interface PoolInternals {
  readonly _clients?: NewClient[];
  readonly _pendingQueue?: { callback: unknown }[];
}

/** How much longer a connect may hang when it could be the application's. */
const GRACE_MS = 10_000;

const toClose = new WeakSet<PoolClient>();

/** Marks a client to be closed when its transaction has ended, instead of going back to the pool. */
export function closeAfterUse(client: PoolClient): void {
  toClose.add(client);
}

export function mustClose(client: PoolClient, signal: AbortSignal): boolean {
  return signal.aborted || toClose.has(client);
}

/** Holds a client while `use` runs. A lost connection fires `abort`, and after `abort` the client is closed. */
export async function withClient<T>(
  pool: Pool,
  abort: AbortController,
  use: (client: PoolClient) => Promise<T>,
): Promise<T> {
  const onConnectionLost = (error: unknown) => abort.abort(error);
  const client = await connect(pool, abort.signal, onConnectionLost);
  const { release } = client;
  try {
    return await use(client);
  } finally {
    release.call(client, mustClose(client, abort.signal));
    // The pool sends Terminate and waits for the socket to close, which a half-open connection never does.
    if (abort.signal.aborted) client.connection?.stream?.destroy();
    client.off('error', onConnectionLost);
  }
}

/**
 * Takes a client from the pool, with `onError` listening from the first moment. Gives up when `signal` fires.
 *
 * By default a pool waits for ever, so each connect that we gave up on would use up one of its connections, until the
 * application had none left. The pool has no public way to cancel a request.
 */
function connect(pool: Pool, signal: AbortSignal, onError: (error: unknown) => void): Promise<PoolClient> {
  const internals = pool as PoolInternals;
  const older = internals._clients?.slice() ?? [];
  const newClients = () => internals._clients?.filter((client) => !older.includes(client)) ?? [];
  return new Promise((resolve, reject) => {
    let grace: NodeJS.Timeout | undefined;

    // A callback, since a fatal error from the server can arrive before a promise would resolve.
    const receive = (error: Error | undefined, client: PoolClient | undefined) => {
      signal.removeEventListener('abort', giveUp);
      clearTimeout(grace);
      if (!client) reject(error);
      else if (signal.aborted) client.release();
      else resolve(client.on('error', onError));
    };

    const giveUp = () => {
      reject(signal.reason);
      if (pool.options?.connectionTimeoutMillis) return;
      const index = internals._pendingQueue?.findIndex(({ callback }) => callback === receive) ?? -1;
      if (index >= 0) internals._pendingQueue?.splice(index, 1);
      else if (ours.length > 0) destroyIfConnecting(ours);
      // A request that was queued first cannot be matched to its client.
      else grace = backgroundTimer(destroyIfConnecting.bind(undefined, newClients()), GRACE_MS);
    };

    pool.connect(receive);
    const ours = newClients();
    signal.addEventListener('abort', giveUp, { once: true });
  });
}

function destroyIfConnecting(clients: readonly NewClient[]): void {
  for (const client of clients) {
    if (client._connecting) client.connection?.stream.destroy();
  }
}
