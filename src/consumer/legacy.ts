import { anObject, checkOptions, invalidOption, oneOf, type Rule } from '../common/check.ts';
import { LEGACY_COLUMNS, type LegacyColumn, type LegacyTable } from '../store/events/legacy.ts';
import { Legacy } from '../store/events/legacy-table.ts';

export interface LegacyOptions {
  /** The source whose events the table records. */
  readonly source: string;
  /** As it is written in SQL: `processed_webhooks`, or `billing."WebhookEvent"`. */
  readonly table: string;
  /** Names that differ from the defaults, and `false` for each column that the table lacks. */
  readonly columns?: { readonly id?: string } & { readonly [Field in Exclude<LegacyColumn, 'id'>]?: string | false };
  /** What the `provider` and `status` columns hold. Default: the source's name, `'completed'` and `'failed'`. */
  readonly values?: { readonly provider?: string; readonly completed?: string; readonly failed?: string };
}

const IDENTIFIER = String.raw`(?:[\p{L}_][\p{L}\d_$]*|"[^"\p{Cc}{}]+")`;
const TABLE = new RegExp(String.raw`^${IDENTIFIER}(?:\.${IDENTIFIER})?$`, 'u');

const aName: Rule = { test: (value) => typeof value === 'string' && /^[^\p{Cc}{}]+$/u.test(value), expected: 'a name' };
const aNameOrNone: Rule = { test: (value) => value === false || aName.test(value), expected: 'a name, or false' };

const COLUMN_RULES = {
  ...Object.fromEntries(Object.keys(LEGACY_COLUMNS).map((field) => [field, aNameOrNone])),
  id: aName,
};

/** Checks the option `legacy`, and gives each source its table. */
export function legacyTablesOf(
  where: string,
  given: LegacyOptions | readonly LegacyOptions[],
  sources: readonly string[],
): ReadonlyMap<string, Legacy> {
  const rules: Record<keyof LegacyOptions, Rule> = {
    source: { ...oneOf(sources), required: true },
    table: {
      test: (value) => typeof value === 'string' && TABLE.test(value),
      expected: 'the name of a table, as it is written in SQL',
      required: true,
    },
    columns: anObject,
    values: anObject,
  };
  const tables = new Map<string, LegacyTable>();
  for (const options of [given].flat()) {
    checkOptions(where, options, rules, 'legacy');
    const { source, table, columns = {}, values = {} } = options;
    checkOptions(where, columns, COLUMN_RULES, 'legacy.columns');
    checkOptions(where, values, { provider: aName, completed: aName, failed: aName }, 'legacy.values');
    const { provider = source, completed = 'completed', failed = 'failed' } = values;
    if (completed === failed) throw invalidOption(where, '"legacy.values" gives one status for completed and failed.');
    if (tables.has(source)) throw invalidOption(where, `"legacy" names the source "${source}" twice.`);

    const named = Object.entries(LEGACY_COLUMNS).map(([field, name]) => [
      field,
      columns[field as LegacyColumn] ?? name,
    ]);
    const present = Object.fromEntries(named.filter(([, name]) => name !== false));
    tables.set(source, { source, table, columns: present, values: { provider, completed, failed } });
  }
  const providers = [...tables.values()].map(({ values }) => values.provider);
  return new Map([...tables].map(([source, table]) => [source, new Legacy(table, providers)]));
}
