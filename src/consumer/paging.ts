import { aDate, aString, aWholeNumber, invalidOption, type Rule } from '../common/check.ts';
import type { PageRow, PageWanted, Position } from '../store/admin/page.ts';
import type { Database } from '../store/db/database.ts';
import type { Query } from '../store/db/query.ts';
import { storableName } from '../store/db/text.ts';

export interface PageOptions {
  /** Only what was stored at or after this time. */
  readonly since?: Date;
  /** Only what was stored before this time. */
  readonly until?: Date;
  /** From 1 to 1,000. Default: 50. */
  readonly limit?: number;
  /** The last page's `nextCursor`. */
  readonly cursor?: string;
}

export interface Page<Item> {
  /** Newest first. */
  readonly items: Item[];
  /** `undefined` on the last page. */
  readonly nextCursor: string | undefined;
}

export const PAGE_RULES: Record<keyof PageOptions, Rule> = {
  since: aDate,
  until: aDate,
  limit: aWholeNumber(1, 1000),
  cursor: aString,
};

export interface List<Row, Item> {
  readonly name: string;
  /** Whether the rest of a cursor, after its time, is one of this list's keys. */
  readonly isKey: (key: Position) => boolean;
  readonly find: (page: PageWanted) => Query<PageRow<Row>[]>;
  readonly itemOf: (row: Row) => Item;
}

export async function readPage<Row, Item>(
  db: Database,
  list: List<Row, Item>,
  options: PageOptions,
): Promise<Page<Item>> {
  const { since, until, limit = 50, cursor } = options;
  const after = cursor === undefined ? undefined : positionOf(cursor);
  if (after && !(isTime(after[0]) && list.isKey(after.slice(1)))) {
    throw invalidOption(list.name, 'the cursor is not one of this list\'s. Pass the "nextCursor" of its last page.');
  }
  // One more than is wanted shows whether there is another page.
  const rows = await db.run(list.find({ since, until, after, limit: limit + 1 }));
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    items: rows.slice(0, limit).map(({ row }) => list.itemOf(row)),
    nextCursor: last && Buffer.from(JSON.stringify(last.position)).toString('base64url'),
  };
}

function positionOf(cursor: string): Position {
  try {
    const parts: string[] = JSON.parse(Buffer.from(cursor, 'base64url').toString());
    return parts.every((part) => storableName(part) === part) ? parts : [];
  } catch {
    return [];
  }
}

function isTime(text = ''): boolean {
  const [, seconds] =
    /^([1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.\d{1,6})?[+-](?:0\d|1[0-5]):[0-5]\d$/.exec(text) ?? [];
  // A round trip shows whether the day exists.
  return new Date(`${seconds}Z`).toJSON()?.startsWith(seconds ?? '') === true;
}
