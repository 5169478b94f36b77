import { currentContext } from '../../guard/context.ts';
import { destinationOf } from '../../guard/joining.ts';
import { LIBRARY } from '../prisma/client.ts';
import { addSeam } from '../seams.ts';
import { type PoolDriver, queryableOn } from './client.ts';

/**
 * Prisma's queries join through its pool. These seams keep it from treating the event's connection as one of its own.
 * They are on the prototype, for the sake of other clients on the same pool.
 */
export function joinPoolDriver(driver: PoolDriver): void {
  const prototype: PoolDriver = Object.getPrototypeOf(driver);

  // Prisma tests each client that it has not seen before and, once any such test has failed, discards them all untested.
  addSeam(LIBRARY, prototype, 'acquireClient', (self, args, proceed) => {
    const destination = destinationOf(self.pool);
    if (!destination) return proceed(args);
    return destination instanceof Promise ? destination.then(() => proceed(args)) : self.pool.connect();
  });

  addSeam(LIBRARY, prototype, 'query', (self, args, proceed) => {
    if (self.options.cursorDisabled || !isJoined(self)) return proceed(args);
    const acquireClient = () => self.acquireClient();
    return queryableOn(self, { acquireClient, releaseClient: (client) => self.releaseClient(client) }).query(args[0]);
  });
}

function isJoined({ pool }: PoolDriver): boolean {
  const { joining, isOutside } = currentContext() ?? {};
  return !isOutside && joining?.guard?.isOpen === true && joining.driver.instances().includes(pool);
}
