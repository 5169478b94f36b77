import { expect } from 'vitest';
import { causesOf } from '../../src/common/describe-error.ts';

/** A library may wrap our error in its own. */
export async function expectRevoked(late) {
  const error = await late.then(
    () => 'not refused',
    (thrown) => thrown,
  );
  expect(causesOf(error)).toContainEqual(expect.objectContaining({ code: 'transaction_ended' }));
}

/** Our refusals, and those of libraries that turn down a query on a transaction which has ended. */
export const REFUSED =
  /handler had ended|was refused|already (?:complete|committed|released)|transaction has ended|Failed query/;
