import { aDelay, aFunction, checkOptions, type Rule } from '../common/check.ts';
import type { Provider } from '../providers/provider.ts';
import type { EventRow } from '../store/events/event.ts';
import type { MessageRow } from '../store/messages/records.ts';
import type { Ages, ArchiveRows } from '../worker/pruner.ts';
import { type ArchivedRow, eventRecordOf, messageRecordOf } from './records.ts';

/** Keeps rows somewhere else. They are pruned only once it has returned, so it may get a row twice. */
export type Archive = (rows: ArchivedRow[], context: { readonly signal: AbortSignal }) => unknown;

export interface RetentionOptions extends Partial<Ages> {
  /** Once a process has had an archive, one without this option does not prune. `false` ends that, and prunes without one. */
  readonly archive?: Archive | false;
}

export const DEFAULT_AGES: Ages = { payloadMs: 30 * 24 * 3_600_000, idMs: Number.POSITIVE_INFINITY };

const anAge: Rule = {
  test: (value) => aDelay.test(value) || value === Number.POSITIVE_INFINITY,
  expected: `${aDelay.expected}, or Infinity`,
};

const anArchive: Rule = { test: (value) => value === false || aFunction.test(value), expected: 'a function, or false' };

export const AGE_RULES: Record<keyof Ages, Rule> = { payloadMs: anAge, idMs: anAge };

export function checkRetention(where: string, retention: unknown): void {
  checkOptions(where, retention, { ...AGE_RULES, archive: anArchive }, 'retention');
}

export function overrideAges(base: Ages, given: Partial<Ages> = {}): Ages {
  return { payloadMs: given.payloadMs ?? base.payloadMs, idMs: given.idMs ?? base.idMs };
}

export function archiveRowsWith(archive: Archive, sources: ReadonlyMap<string, Provider>): ArchiveRows {
  const event = (row: EventRow): ArchivedRow => ({
    record: 'event',
    ...eventRecordOf(row, sources.get(row.source)),
  });
  const message = (row: MessageRow): ArchivedRow => ({ record: 'message', ...messageRecordOf(row) });
  return (table, rows, signal) =>
    archive(table === 'events' ? (rows as EventRow[]).map(event) : (rows as MessageRow[]).map(message), { signal });
}
