import { ignore } from '../../common/errors.ts';
import { type MessageFilter, messagesApi } from '../../consumer/messages-api.ts';
import type { MessageRecord } from '../../consumer/records.ts';
import { selectMessages } from '../../store/admin/bulk-retry.ts';
import type { MessageMatch } from '../../store/messages/records.ts';
import { usage } from '../failure.ts';
import type { Column } from '../output/table.ts';
import type { Terminal } from '../output/terminal.ts';
import { time } from '../output/text.ts';
import { withMigrated } from './connect.ts';
import { type PageFlags, type Period, printPage, STATE_COLUMNS } from './listing.ts';
import { isFiltered, type RetryFlags, retryMatching } from './retry-matching.ts';
import type { DatabaseFlags } from './target.ts';

interface FilterFlags extends DatabaseFlags, Period, MessageMatch {}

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
  if ((id !== undefined) === isFiltered(filter)) {
    throw usage("Give either a message's id or a filter, as in `outbox retry --status failed`.");
  }
  return withMigrated(flags, async (db) => {
    if (id === undefined) {
      const { status = 'failed' } = filter;
      return retryMatching(terminal, db, selectMessages({ ...filter, status }), `${status} message`, flags);
    }
    await messagesApi(db, ignore).retry(id);
    if (flags.json) terminal.printJson({ id, status: 'pending' });
    else terminal.print(`The message ${id} is queued for the worker.`);
  });
}

function filterOf({ kind, status, source, eventId, since, until }: FilterFlags): MessageFilter {
  return { kind, status, source, eventId, since, until };
}
