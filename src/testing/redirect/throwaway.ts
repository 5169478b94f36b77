import type { PoolClient } from 'pg';
import type { Sandbox } from '../sandbox.ts';

/** The throwaway database, as the code that redirects one library to it needs it. */
export interface Throwaway {
  readonly sandbox: Sandbox;
  /** The parts of the pool or ORM that the test's `driver` made. */
  readonly instances: readonly unknown[];
  /** Whether the test's driver holds its transactions on pg clients. */
  readonly isOnPg: boolean;
  /** A client that follows the rules of joining. It is refused unless `isOnPg`. */
  connect(): Promise<PoolClient>;
  /** Refuses a call on the application's instance, and returns the error. `fix` says what would work. */
  refuse(what: string, fix: string): Error;
}

export const SAME_LIBRARY =
  'Make "driver" in the same way as your consumer\'s "db": with the same library, on the same kind of pool.';
