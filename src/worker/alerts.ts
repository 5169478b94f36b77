import { withDeadline } from '../common/deadline.ts';
import { keepTrying } from '../common/keep-trying.ts';
import { errorFields, type Logger } from '../common/log.ts';
import { deleteOldCauses } from '../store/admin/alert-groups.ts';
import {
  type Alert,
  deleteAlert,
  deleteUntakenAlerts,
  leaseDueAlerts,
  markDueAlertsLogged,
  type StoredAlert,
} from '../store/admin/alerts.ts';
import type { Database } from '../store/db/database.ts';
import { groupAlerts } from './group-alerts.ts';
import { periodicTask } from './periodic.ts';
import type { Task } from './poller.ts';

const CONCURRENCY = 4;
const CALL_MS = 10_000;
/** With the call, this fits in the 45 s after which an alert comes due again. */
const DELETE_RETRY_MS = 30_000;
const LOG_BATCH = 500;
const EXPIRE_EVERY_MS = 10 * 60_000;

/** About three days. */
const MAX_ATTEMPTS = 80;

type OnAlert = (alert: Alert) => unknown;

/**
 * Hands stored alerts to the log and to `onAlert`. An alert is repeated only if the call fails, the process dies,
 * or the database stays out of reach. Without `onAlert`, each alert is logged once and stays stored for a
 * process that has one.
 */
export function alertTask(db: Database, log: Logger, onAlert: OnAlert | undefined): Task<StoredAlert> {
  /** Logs before the commit, so that a crash may repeat a line but cannot lose one. */
  const takeBatch = (room: number) =>
    db.withSlot((slot) =>
      slot.transaction(async (transaction) => {
        const hasMoreToGroup = await groupAlerts(transaction);
        const due = await transaction.run(onAlert ? leaseDueAlerts(room) : markDueAlertsLogged(LOG_BATCH));
        for (const stored of due) {
          const alert: Alert = JSON.parse(stored.alert);
          log.error({ alert }, `Alert: ${alert.kind}.`);
        }
        return { leased: onAlert ? due : [], hasMore: hasMoreToGroup || due.length === LOG_BATCH };
      }),
    );

  return {
    name: 'alerts',

    async *take(running, { signal }) {
      while (running.size < CONCURRENCY && !signal.aborted) {
        const { leased, hasMore } = await takeBatch(CONCURRENCY - running.size);
        yield* leased;
        if (!hasMore) return;
      }
    },

    async run({ id, attempts, alert }, { signal }) {
      try {
        await withDeadline(CALL_MS, `It did not return in ${CALL_MS} ms.`, () => onAlert?.(JSON.parse(alert)));
      } catch (error) {
        const again = attempts < MAX_ATTEMPTS;
        log.error(errorFields(error), `onAlert failed. It will ${again ? '' : 'not '}be called again for this alert.`);
        if (again) return;
      }
      // An alert that stays stored is delivered again, so its delete goes ahead of waiting deliveries, and is retried.
      const remove = () => db.run(deleteAlert(id), 'urgent');
      await remove().catch((error) => keepTrying(remove, error, DELETE_RETRY_MS, signal));
    },
  };
}

/** Keeps the tables small where no process has `onAlert`, or errors have many causes. */
export function alertExpiryTask(db: Database, onAlert: OnAlert | undefined): Task<true> {
  return periodicTask('deleting old alerts', EXPIRE_EVERY_MS, async () => {
    // A process with `onAlert` delivers old alerts instead of deleting them.
    const alerts = onAlert ? [] : [deleteUntakenAlerts];
    await db.withSlot((slot) => slot.transaction(({ commit }) => commit(deleteOldCauses, ...alerts)));
    return false;
  });
}
