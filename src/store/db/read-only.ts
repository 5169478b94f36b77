import type { Driver } from '../../drivers/driver.ts';
import { ReadOnlyConnection } from '../../drivers/read-only-connection.ts';

/*
 * During a failover, the database's address can lead to a standby for a moment, and a pool keeps what it opened then.
 * So a connection that cannot write is closed as soon as we need to write, and the transaction starts again on another.
 * Reads are left alone: a dashboard may be on a standby by choice, and what is finished there is finished.
 */

/** While new connections are read-only too, trying the whole pool each time would flood the server with connects. */
const PAUSE_MS = 1000;

const pausedUntil = new WeakMap<Driver<unknown>, number>();

/** Repeats `transaction` while it meets read-only connections, until each of the pool's can have been replaced. */
export async function onWritableConnection<T>(
  driver: Driver<unknown>,
  maxMs: number,
  transaction: () => Promise<T>,
): Promise<T> {
  const start = performance.now();
  for (let closed = 0; ; closed++) {
    try {
      return await transaction();
    } catch (error) {
      if (!(error instanceof ReadOnlyConnection) || start < (pausedUntil.get(driver) ?? 0)) throw error;
      if (closed < driver.connections && performance.now() - start < maxMs) continue;
      pausedUntil.set(driver, performance.now() + PAUSE_MS);
      throw error;
    }
  }
}
