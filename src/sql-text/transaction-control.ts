import { ISOLATION_LEVELS, type Isolation } from './isolation-levels.ts';
import { nameIn, type SqlStatement, splitStatements } from './tokens.ts';

/** A statement that opens, ends or changes a transaction or a savepoint. */
export interface Control {
  /** `forbidden` is any form that a savepoint cannot stand in for, such as PREPARE TRANSACTION or COMMIT AND CHAIN. */
  readonly kind: 'begin' | 'commit' | 'rollback' | 'savepoint' | 'release' | 'rollback to' | 'set' | 'forbidden';
  /** The statement's position in the SQL. */
  readonly start: number;
  readonly end: number;
  /** The savepoint that the statement names. */
  readonly name?: string | undefined;
  readonly isolation?: Isolation | undefined;
  readonly isReadOnly?: boolean;
}

export interface Controls {
  readonly controls: readonly Control[];
  /** The SQL has other statements too, or several controls. */
  readonly isScript: boolean;
}

const NONE: Controls = { controls: [], isScript: false };

const CONTROL_WORDS = /\b(?:begin|start|commit|end|rollback|abort|transaction|savepoint|release)\b/i;

const OPTIONAL_WORD = '(?: work| transaction)?';
const LEVEL = `isolation level (?:read uncommitted|${ISOLATION_LEVELS.join('|')})`;
const MODE = `(?:(?: ,)? (?:${LEVEL}|read write|read only|(?:not )?deferrable))`;
const FORMS: readonly [RegExp, Control['kind']][] = [
  [new RegExp(`^(?:begin${OPTIONAL_WORD}|start transaction)${MODE}*$`), 'begin'],
  [new RegExp(`^set(?: local| session)? transaction${MODE}+$`), 'set'],
  [new RegExp(`^(?:commit|end)${OPTIONAL_WORD}(?: and no chain)?$`), 'commit'],
  [new RegExp(`^(?:rollback|abort)${OPTIONAL_WORD}(?: and no chain)?$`), 'rollback'],
  [/^savepoint \S+$/, 'savepoint'],
  [/^release(?: savepoint)? \S+$/, 'release'],
  [new RegExp(`^rollback${OPTIONAL_WORD} to(?: savepoint)? \\S+$`), 'rollback to'],
  [/^(?:begin|start|commit|end|rollback|abort|savepoint|release|prepare transaction)(?: |$)/, 'forbidden'],
];

/** More than the longest form above, so that a longer statement cannot pass for one. */
const MAX_TOKENS = 24;

export function transactionControlIn(sql: string): Controls {
  if (!CONTROL_WORDS.test(sql)) return NONE;
  const statements = splitStatements(sql);
  const controls = statements.flatMap(controlOf);
  // Whether a backslash escapes a quote is a session setting, so both readings must agree.
  const other = sql.includes('\\') ? splitStatements(sql, true).flatMap(controlOf) : controls;
  if (JSON.stringify(other) !== JSON.stringify(controls)) {
    return { controls: [{ kind: 'forbidden', start: 0, end: sql.length }], isScript: true };
  }
  return controls.length === 0 ? NONE : { controls, isScript: statements.length > 1 };
}

function controlOf({ tokens, start, end }: SqlStatement): Control[] {
  const words = tokens.slice(0, MAX_TOKENS).map((token) => (token.startsWith('"') ? '"' : token));
  const text = words.join(' ');
  const kind = FORMS.find(([form]) => form.test(text))?.[1];
  if (!kind) return [];
  if (tokens.length > MAX_TOKENS) return [{ kind: 'forbidden', start, end }];
  if (kind === 'savepoint' || kind === 'release' || kind === 'rollback to') {
    const name = nameIn(tokens.at(-1) as string);
    return [{ kind: name ? kind : 'forbidden', start, end, name }];
  }
  const isolation = ISOLATION_LEVELS.findLast((level) => text.includes(level));
  return [{ kind, start, end, isolation, isReadOnly: text.includes('read only') }];
}
