import { withDeadline } from '../common/deadline.ts';
import { errorFields, type Logger } from '../common/log.ts';
import { type Alert, deleteAlert, type LeasedAlert, leaseDueAlerts } from '../store/admin/alerts.ts';
import type { Database } from '../store/db/database.ts';
import type { Task } from './poller.ts';

const CONCURRENCY = 4;
const CALL_MS = 10_000;

/** About three days. */
const MAX_ATTEMPTS = 80;

/** Hands stored alerts to the log and to `onAlert`. One is repeated only if the call fails or the process dies. */
export function alertTask(db: Database, log: Logger, onAlert?: (alert: Alert) => unknown): Task<LeasedAlert> {
  return {
    name: 'alerts',

    async *take(running) {
      if (running.size < CONCURRENCY) yield* await db.run(leaseDueAlerts(CONCURRENCY - running.size));
    },

    async run({ id, attempts, alert: json }) {
      const alert: Alert = JSON.parse(json);
      log.error({ alert }, `Alert: ${alert.kind}.`);
      try {
        await withDeadline(CALL_MS, `It did not return in ${CALL_MS} ms.`, () => onAlert?.(alert));
      } catch (error) {
        const again = attempts < MAX_ATTEMPTS;
        log.error(errorFields(error), `onAlert failed. It will ${again ? '' : 'not '}be called again for this alert.`);
        if (again) return;
      }
      await db.run(deleteAlert(id));
    },
  };
}
