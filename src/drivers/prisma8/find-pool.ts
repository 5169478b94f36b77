import { EventEmitter } from 'node:events';
import { hasMethods } from '../../common/check.ts';
import { replaceMethod } from '../../common/replace-method.ts';
import { LIBRARY } from '../prisma/client.ts';
import { checkShape } from '../seams.ts';
import type { Client, Queryable, Runtime } from './client.ts';

/**
 * Prisma shows its pool to nobody, even one that the application gave it. The object that holds the pool shares a base
 * class with a transaction, so a transaction on a stand-in client leads to it. No SQL is sent.
 *
 * Resolves to a function that returns that object, or `undefined` until `db` has been given a database.
 */
export async function queryableFinder(db: Client, runtime: Runtime): Promise<() => Queryable | undefined> {
  const answer = async () => ({ rows: [] });
  const client = Object.assign(new EventEmitter(), { connect: answer, query: answer });
  const standIn = db.stack.driver.create({});
  await standIn.connect({ kind: 'pgClient', client });
  const transaction = await (await standIn.acquireConnection()).beginTransaction();
  const base: Queryable = Object.getPrototypeOf(Object.getPrototypeOf(transaction));
  checkShape(LIBRARY, hasMethods(base, 'query', 'execute'), 'a transaction of a known shape');

  return () => {
    let found: Queryable | undefined;
    const restore = replaceMethod(base, 'query', (self) => {
      found = self;
    });
    try {
      runtime.driver.query({});
    } finally {
      restore();
    }
    return found;
  };
}
