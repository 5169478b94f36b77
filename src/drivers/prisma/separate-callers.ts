import { type Context, currentContext } from '../../guard/context.ts';
import { addSeam } from '../seams.ts';
import { type Client, LIBRARY } from './client.ts';

interface Loader {
  /** Set on a copy that serves one context. */
  readonly isPrivate?: true;
  request(request: unknown): unknown;
}

/**
 * Prisma collects the `findUnique` calls and the lists of one tick, and sends them all in the first caller's context.
 * On a pool that joins, that would draw other callers into a transaction, or take a handler's calls out of it. So each
 * context collects its own. The seam is on the prototype, for the sake of other clients on the same pool.
 */
export function separateCallers(client: Client): void {
  const copies = new WeakMap<Context, Map<Loader, Loader>>();
  const prototype: Loader = Object.getPrototypeOf(client._requestHandler.dataloader);

  addSeam(LIBRARY, prototype, 'request', (loader, args, proceed) => {
    const context = currentContext();
    if (!context || loader.isPrivate) return proceed(args);
    const own = copies.get(context) ?? new Map<Loader, Loader>();
    const empty = { isPrivate: true, batches: {}, tickActive: false };
    const copy: Loader = own.get(loader) ?? Object.assign(Object.create(loader), empty);
    copies.set(context, own.set(loader, copy));
    return copy.request(args[0]);
  });
}
