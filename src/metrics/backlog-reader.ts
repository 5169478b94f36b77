import { withDeadline } from '../common/deadline.ts';
import { errorFields } from '../common/log.ts';
import type { Parts } from '../consumer/parts.ts';
import { type Backlog, countBacklog } from '../store/admin/stats.ts';

/** Never rejects. Resolves to `undefined` if the database fails, or is too slow. */
export type ReadBacklog = () => Promise<Backlog | undefined>;

/** Callers share a query for as long as it runs, even past its deadline, so scrapes never pile up on a slow database. */
export function backlogReader({ db, log }: Parts, timeoutMs: number): ReadBacklog {
  let reading: Promise<Backlog | undefined> | undefined;

  async function read(): Promise<Backlog | undefined> {
    // Ahead of waiting deliveries, since a burst is when the backlog matters.
    const query = db.run(countBacklog, 'urgent').finally(() => {
      reading = undefined;
    });
    try {
      return await withDeadline(timeoutMs, `The database gave no answer in ${timeoutMs} ms.`, () => query);
    } catch (error) {
      log.warn(errorFields(error), 'The backlog could not be read, so the metrics go without it.');
      return undefined;
    }
  }

  return () => (reading ??= read());
}
