import { aWholeNumber, checkOptions, hasMethods } from '../../common/check.ts';
import type { Driver } from '../driver.ts';
import { checkLibrary } from '../libraries.ts';
import type { Client as Client8 } from '../prisma8/client.ts';
import { prisma8Driver } from '../prisma8/driver.ts';
import type { Client as Client7 } from './client.ts';
import { prisma7Driver } from './driver.ts';

interface Prisma<Tx> {
  $transaction<T>(work: (tx: Tx) => Promise<T>): Promise<T>;
}

interface Prisma8<Tx> {
  transaction<T>(work: (tx: Tx) => PromiseLike<T>): Promise<T>;
  runtime(): unknown;
}

export interface PrismaOptions {
  /** The size of Prisma's pool. Default: 5, or the size of a pg.Pool that you gave to Prisma 7's adapter. */
  readonly connections?: number;
}

/** Runs hookonce on Prisma 7. `tx` is the client of an interactive transaction, with your models and extensions. */
export function prismaDriver<Tx>(prisma: Prisma<Tx>, options?: PrismaOptions): Driver<Tx>;
/** Runs hookonce on Prisma 8. `tx` is what the callback of `db.transaction` gets, with your contract and middleware. */
export function prismaDriver<Tx>(db: Prisma8<Tx>, options?: PrismaOptions): Driver<Tx>;
export function prismaDriver(prisma: unknown, options: PrismaOptions = {}): Driver<unknown> {
  checkLibrary('prismaDriver', prisma);
  checkOptions('prismaDriver', options, { connections: aWholeNumber(1) });
  return hasMethods(prisma, '$transaction')
    ? prisma7Driver(prisma as Client7, options.connections)
    : prisma8Driver(prisma as Client8, options.connections);
}
