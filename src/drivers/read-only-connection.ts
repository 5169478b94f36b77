import { HookonceError } from '../common/errors.ts';

/** The reason for an `abort` whose connection cannot write, and must leave the pool. No handler has run on it. */
export class ReadOnlyConnection extends HookonceError {
  constructor(cause?: unknown) {
    const problem = 'The database is read-only (check that it is no standby, and default_transaction_read_only)';
    super('database_unavailable', problem, { cause });
  }
}
