import { expect, test } from 'vitest';
import { runInOrmTransaction } from '../../src/drivers/orm-transaction.ts';
import { fail } from '../support/app.ts';

const beginFailingWith = (message) => runInOrmTransaction(fail, new AbortController(), async () => fail(message));

test('a client that turns transactions down is named, and any other error is passed on', async () => {
  await expect(beginFailingWith('Transactions are not supported in HTTP mode')).rejects.toMatchObject({
    code: 'incompatible_database',
    message: expect.stringContaining('cannot hold a transaction open'),
  });
  await expect(beginFailingWith('connection refused')).rejects.toThrow(/^connection refused$/);
});
