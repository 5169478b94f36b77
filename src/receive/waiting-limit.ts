import { HookonceError } from '../common/errors.ts';
import { DEFAULT_TENANT } from '../common/tenant.ts';

/** Verified deliveries that may wait for their outcome at once, and the size of their bodies. */
const MAX_WAITING = 2500;
const MAX_WAITING_BYTES = 128 * 1024 * 1024;

interface Load {
  count: number;
  bytes: number;
}

/**
 * Bounds the deliveries that wait for their outcome. A tenant gets no more once it has as much as is still free, so
 * one flood takes half, and several together still leave room.
 */
export class WaitingLimit {
  readonly #total: Load = { count: 0, bytes: 0 };
  readonly #byTenant = new Map<string, Load>();
  #hasTenants: boolean;

  /** A `secret` function may only rotate secrets, so without `hasTenants` the shares start with the first tenant seen. */
  constructor(hasTenants: boolean) {
    this.#hasTenants = hasTenants;
  }

  /** Throws if there is no room. Otherwise returns the function that gives the room back. */
  enter(tenant: string, bytes: number): () => void {
    const total = this.#total;
    const own = this.#byTenant.get(tenant) ?? { count: 0, bytes: 0 };
    const isOver = (load: Load) =>
      load.count >= MAX_WAITING - total.count || load.bytes >= MAX_WAITING_BYTES - total.bytes;
    this.#hasTenants ||= tenant !== DEFAULT_TENANT;
    if (isOver(NOTHING)) throw overloaded(total, '');
    if (this.#hasTenants && isOver(own)) throw overloaded(own, ' for this tenant');

    const count = (sign: 1 | -1) => {
      for (const load of [total, own]) {
        load.count += sign;
        load.bytes += sign * bytes;
      }
      if (own.count === 0) this.#byTenant.delete(tenant);
    };
    this.#byTenant.set(tenant, own);
    count(1);
    return () => count(-1);
  }
}

const NOTHING: Load = { count: 0, bytes: 0 };

function overloaded({ count, bytes }: Load, whose: string): HookonceError {
  const problem = `${count} deliveries, of ${bytes} bytes, are already waiting${whose}.`;
  return new HookonceError('overloaded', `${problem} Shorten the handlers, enlarge the pool or add a process.`);
}
