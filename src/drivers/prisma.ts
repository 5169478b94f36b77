import { aWholeNumber, checkOptions, invalidOption } from '../common/check.ts';
import type { Driver } from './driver.ts';
import { checkLibrary } from './libraries.ts';
import { ASSUMED_CONNECTIONS, oneAtATime, runInOrmTransaction } from './orm-transaction.ts';
import { TransactionCopies } from './prisma-copies.ts';
import { type Client, guardQuery, lendPrisma, type Operation } from './prisma-lend.ts';

interface Prisma<Tx> {
  $transaction<T>(work: (tx: Tx) => Promise<T>): Promise<T>;
}

export interface PrismaOptions {
  /** The size of the adapter's pool, which Prisma does not show. Default: 5. */
  readonly connections?: number;
}

/** Our deadlines apply instead of Prisma's 2 and 5 seconds. This is the longest that a timer can wait. */
const NEVER_MS = 2 ** 31 - 1;
const SETTINGS = { isolationLevel: 'ReadCommitted', maxWait: NEVER_MS, timeout: NEVER_MS };

/** Runs hookonce on Prisma. `tx` is the client of an interactive transaction, with your models and extensions. */
export function prismaDriver<Tx>(prisma: Prisma<Tx>, options: PrismaOptions = {}): Driver<Tx> {
  checkLibrary('prismaDriver', prisma);
  checkOptions('prismaDriver', options, { connections: aWholeNumber(1) });
  // Private, and read only to give a better error than the first query would.
  const { _activeProvider: provider = 'postgresql' } = Object(prisma);
  if (!provider.startsWith('postgres')) {
    throw invalidOption('prismaDriver', `this client's provider is "${provider}", but hookonce needs "postgresql".`);
  }
  const client = prisma as unknown as Client;

  return {
    connections: options.connections ?? ASSUMED_CONNECTIONS,
    instances: () => [client],
    transaction: (work, abort) =>
      runInOrmTransaction(work, abort, (body) => {
        const copies = new TransactionCopies(client);
        const use = (tx: Client) => {
          const plain = withoutExtensions(tx, client);
          return body({
            connection: tx,
            run: oneAtATime(abort.signal, (text, values) => plain.$queryRawUnsafe(text, ...values)),
            guardTx(loan) {
              const $allOperations = (operation: Operation) => guardQuery(operation, plain, loan, abort);
              return lendPrisma(copies.next({ query: { $allOperations } }), loan) as Tx;
            },
          });
        };
        return copies.opener.$transaction(use, SETTINGS);
      }),
  };
}

/** Steps `tx` down as far as `client` goes. A client without extensions is its own parent; a `tx` never is. */
function withoutExtensions(tx: Client, client: Client): Client {
  return client.$parent === client ? tx : withoutExtensions(tx.$parent, client.$parent);
}
