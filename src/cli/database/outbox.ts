import { ignore } from '../../common/errors.ts';
import { DEFAULT_TENANT, tenantField } from '../../common/tenant.ts';
import { type MessageFilter, messagesApi } from '../../consumer/messages-api.ts';
import type { MessageRecord } from '../../consumer/records.ts';
import { selectMessages } from '../../store/admin/bulk-retry.ts';
import { tenantOfMessage } from '../../store/admin/message-tenant.ts';
import type { Database } from '../../store/db/database.ts';
import type { MessageMatch } from '../../store/messages/records.ts';
import { EXIT, Failure, usage } from '../failure.ts';
import type { Column } from '../output/table.ts';
import type { Terminal } from '../output/terminal.ts';
import { clip, time } from '../output/text.ts';
import { ofTenant, type TenantFlags, tenantOf } from '../tenant.ts';
import { withMigrated } from './connect.ts';
import { eventsOf, refuseSeveralTenants } from './find-event.ts';
import { type PageFlags, type Period, printPage, STATE_COLUMNS } from './listing.ts';
import { isFiltered, type RetryFlags, retryMatching } from './retry-matching.ts';
import type { DatabaseFlags } from './target.ts';

interface FilterFlags extends DatabaseFlags, TenantFlags, Period, Omit<MessageMatch, 'tenant'> {}

export const MESSAGE_COLUMNS: readonly Column<MessageRecord>[] = [
  { title: 'CREATED', text: ({ createdAt }) => time(createdAt) },
  { title: 'ID', text: ({ id }) => id },
  { title: 'KIND', text: ({ kind }) => kind },
  ...STATE_COLUMNS,
];

export function listMessages(terminal: Terminal, flags: FilterFlags & PageFlags): Promise<void> {
  const filter = { ...filterOf(flags), limit: flags.limit, cursor: flags.cursor };
  const columns = [...MESSAGE_COLUMNS, { title: 'EVENT', text: ({ eventId }: MessageRecord) => eventId ?? '-' }];
  return printPage(terminal, flags, columns, () => withMigrated(flags, (db) => messagesApi(db, ignore).list(filter)));
}

export function retryMessages(
  terminal: Terminal,
  id: string | undefined,
  flags: FilterFlags & RetryFlags,
): Promise<void> {
  const filter = filterOf(flags);
  if (id === undefined ? !isFiltered(filter) : isFiltered({ ...filter, tenant: undefined })) {
    throw usage("Give either a message's id or a filter, as in `outbox retry --status failed`.");
  }
  return withMigrated(flags, async (db) => {
    if (id !== undefined) return retryOne(terminal, db, id, flags);
    const { status = 'failed', tenant, source, eventId } = filter;
    if (eventId !== undefined) refuseSeveralTenants((await eventsOf(db).list({ tenant, source, id: eventId })).items);
    return retryMatching(terminal, db, selectMessages({ ...filter, status }), `${status} message`, flags);
  });
}

async function retryOne(terminal: Terminal, db: Database, id: string, flags: FilterFlags): Promise<void> {
  const wanted = tenantOf(flags);
  const owner = await db.run(tenantOfMessage(id));
  if (wanted !== undefined && owner !== (wanted ?? DEFAULT_TENANT)) {
    const problem = `No message "${clip(id, 100)}"${ofTenant(wanted)} is on record.`;
    throw new Failure(`${problem} Use an id from the outbox's list.`, { exitCode: EXIT.notFound });
  }
  await messagesApi(db, ignore).retry(id);
  const { tenant } = tenantField(owner ?? DEFAULT_TENANT);
  if (flags.json) terminal.printJson({ tenant, id, status: 'pending' });
  else terminal.print(`The message ${id}${ofTenant(tenant)} is queued for the worker.`);
}

function filterOf(flags: FilterFlags): MessageFilter {
  const { kind, status, source, eventId, since, until } = flags;
  return { tenant: tenantOf(flags), kind, status, source, eventId, since, until };
}
