import { aWholeNumber, checkOptions } from '../common/check.ts';
import type { Driver } from './driver.ts';
import { checkLibrary } from './libraries.ts';
import type { Client } from './prisma/client.ts';
import { prisma7Driver } from './prisma/version-7.ts';

interface Prisma<Tx> {
  $transaction<T>(work: (tx: Tx) => Promise<T>): Promise<T>;
}

export interface PrismaOptions {
  /** The size of a pool that the adapter made, which Prisma 7 does not show. Default: 5, or the size of your own pool. */
  readonly connections?: number;
}

/** Runs hookonce on Prisma. `tx` is the client of an interactive transaction, with your models and extensions. */
export function prismaDriver<Tx>(prisma: Prisma<Tx>, options: PrismaOptions = {}): Driver<Tx> {
  checkLibrary('prismaDriver', prisma);
  checkOptions('prismaDriver', options, { connections: aWholeNumber(1) });
  return prisma7Driver(prisma as unknown as Client, options.connections) as Driver<Tx>;
}
