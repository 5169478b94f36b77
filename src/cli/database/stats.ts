import { readStats, type Stats } from '../../consumer/stats.ts';
import type { DayCounts, QueueCounts } from '../../store/admin/stats.ts';
import { type Column, printTable } from '../output/table.ts';
import type { Terminal } from '../output/terminal.ts';
import { duration, number } from '../output/text.ts';
import { withMigrated } from './connect.ts';
import type { DatabaseFlags } from './target.ts';

/** Without `--since`, so that the backlog stays on the screen with them. */
const RECENT_DAYS = 14;

function figure<Name extends string>(title: string, name: Name): Column<Record<Name, number>> {
  const style = (row: Record<Name, number>) => (name === 'failed' && row[name] > 0 ? 'red' : undefined);
  return { title, text: (row) => number(row[name]), style, alignRight: true };
}

const DAY_COLUMNS: Column<DayCounts>[] = [
  { title: 'DAY (UTC)', text: ({ day }) => day },
  figure('COMPLETED', 'completed'),
  figure('SKIPPED', 'skipped'),
  figure('PENDING', 'pending'),
  figure('FAILED', 'failed'),
  figure('ERRORS', 'failedAttempts'),
  figure('DUPLICATES', 'duplicates'),
  { title: 'RATE', text: duplicateRate, alignRight: true },
];

const QUEUE_COLUMNS: Column<QueueCounts & { name: string }>[] = [
  { title: 'BACKLOG', text: ({ name }) => name },
  figure('PENDING', 'pending'),
  figure('DUE', 'due'),
  { title: 'OLDEST DUE', text: ({ due, oldestDueMs }) => (due ? duration(oldestDueMs) : '-'), alignRight: true },
  figure('FAILED', 'failed'),
];

export async function stats(terminal: Terminal, flags: DatabaseFlags & { readonly since?: Date }): Promise<void> {
  const { since } = flags;
  const found = await terminal.withProgress('Counting', () => withMigrated(flags, (db) => readStats(db, { since })));
  if (flags.json) terminal.printJson(found);
  else printStats(terminal, found, since ? found.days : found.days.slice(-RECENT_DAYS));
}

function printStats(terminal: Terminal, { totals, days, backlog }: Stats, shown: DayCounts[]): void {
  printTable(terminal, DAY_COLUMNS, [...shown, { day: 'total', ...totals }]);
  if (shown.length < days.length) terminal.tell(`The total covers ${days.length} days. To list more, use --since.`);
  terminal.print('');
  printTable(terminal, QUEUE_COLUMNS, [
    { name: 'events', ...backlog.events },
    { name: 'messages', ...backlog.messages },
  ]);
}

function duplicateRate({ completed, skipped, pending, failed, duplicates }: DayCounts): string {
  const deliveries = completed + skipped + pending + failed + duplicates;
  return deliveries ? `${((100 * duplicates) / deliveries).toFixed(1)}%` : '-';
}
