import type { Pool } from 'pg';
import { handled } from '../guard/joining.ts';

export type Callback = (error: unknown, ...results: unknown[]) => void;

export const POOL_METHODS = ['query', 'connect'] as const;

/** A handler used a pool that cannot join the event's transaction. */
export class PoolUsedError extends Error {
  override readonly name: string = 'PoolUsedError';

  constructor(method: string, [request]: readonly unknown[], advice: string) {
    super(`A handler called pool.${method}(${excerpt(request)}) on a pool that is not the consumer's. ${advice}`);
  }
}

/** Where all pools get their methods: those of our copy of pg, and of the copies that made `pools`. */
export function poolPrototypes(PgPool: typeof Pool, pools: readonly Pool[]): Pool[] {
  const base = (pool: Pool): Pool => {
    const parent = Object.getPrototypeOf(pool);
    return 'connect' in parent ? base(parent) : pool;
  };
  return [...new Set([PgPool.prototype, ...pools].map(base))];
}

export function callbackIn(args: readonly unknown[]): Callback | undefined {
  return args.find((argument): argument is Callback => typeof argument === 'function');
}

/** In the form that the caller chose. A query that nobody awaits must fail the attempt, and not the process. */
export function answer(result: Promise<unknown>, callback: Callback | undefined): unknown {
  return callback ? void result.then((value) => callback(undefined, value), callback) : handled(result);
}

function excerpt(request: unknown): string {
  const sql: unknown = Object(request).text ?? request;
  if (typeof sql !== 'string') return '';
  const line = sql.trim().replace(/\s+/g, ' ');
  return `\`${line.length > 100 ? `${line.slice(0, 100)}…` : line}\``;
}
