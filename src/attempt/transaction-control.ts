/**
 * What a piece of SQL does to the transaction that it runs in.
 * - `begin`, `commit`, `rollback`: it is that one plain command, for which a savepoint can stand in.
 * - `recover`: it rolls back to a savepoint, which undoes an earlier error.
 * - `forbidden`: any other way to open, end or prepare a transaction.
 */
export type Control = 'none' | 'begin' | 'commit' | 'rollback' | 'recover' | 'forbidden';

const CONTROL_WORDS = /begin|start|commit|end|rollback|abort|prepare/i;

const NOISE = '(?: work| transaction)?';
const HARMLESS_MODES = '(?:(?: ,)? (?:isolation level read committed|read write))*';
const FORMS: readonly [RegExp, Control][] = [
  [new RegExp(`^(?:begin${NOISE}|start transaction)${HARMLESS_MODES}$`), 'begin'],
  [new RegExp(`^(?:commit|end)${NOISE}(?: and no chain)?$`), 'commit'],
  [new RegExp(`^(?:rollback|abort)${NOISE}(?: and no chain)?$`), 'rollback'],
  [new RegExp(`^rollback${NOISE} to `), 'recover'],
  [/^(?:begin|start|commit|end|rollback|abort|prepare transaction)(?: |$)/, 'forbidden'],
];

/** More than the longest form above, so that a longer statement cannot pass for one. */
const MAX_TOKENS = 16;

export function transactionControlIn(sql: string): Control {
  if (!CONTROL_WORDS.test(sql)) return 'none';
  const control = controlOf(splitStatements(sql, false));
  // Whether a backslash escapes a quote is a session setting, so both readings must agree.
  return !sql.includes('\\') || control === controlOf(splitStatements(sql, true)) ? control : 'forbidden';
}

function controlOf(statements: string[]): Control {
  const found = statements.map((statement) => FORMS.find(([form]) => form.test(statement))?.[1] ?? 'none');
  if (found.length === 1) return found[0] as Control;
  if (found.some((control) => control !== 'none' && control !== 'recover')) return 'forbidden';
  return found.includes('recover') ? 'recover' : 'none';
}

// PostgreSQL treats every character outside ASCII as a letter.
const TOKEN =
  /(?<blank>[ \t\n\r\f\v]+|--[^\n\r]*)|(?<comment>\/\*)|(?<quote>[eE]?'|")|(?<dollar>\$(?:[A-Za-z_\x80-\uffff][\w\x80-\uffff]*)?\$)|[A-Za-z_\x80-\uffff][\w$\x80-\uffff]*|./sy;

/** Each statement's first tokens, in lower case and joined by spaces. A quoted text of any kind becomes `'`. */
function splitStatements(sql: string, backslashEscapes: boolean): string[] {
  const statements: string[][] = [[]];
  let afterEscapeString = false;
  for (let at = 0; at < sql.length; ) {
    TOKEN.lastIndex = at;
    const { 0: token, groups: { blank, comment, quote, dollar } = {} } = TOKEN.exec(sql) as RegExpExecArray;
    at += token.length;
    if (comment) at = endOfComment(sql, at);
    if (blank || comment) continue;

    // A string that continues an E'' string on the next line keeps its escapes.
    const escapes: boolean = quote === "'" ? backslashEscapes || afterEscapeString : quote?.length === 2;
    afterEscapeString = escapes;
    if (quote) at = endOfQuote(sql, at, quote.slice(-1), escapes);
    if (dollar) at = endOfDollarQuote(sql, at, dollar);

    const tokens = statements.at(-1) as string[];
    if (token === ';') statements.push([]);
    else if (tokens.length < MAX_TOKENS) tokens.push(quote || dollar ? "'" : token.toLowerCase());
  }
  return statements.filter((tokens) => tokens.length > 0).map((tokens) => tokens.join(' '));
}

/** A doubled quote needs no care: it reads as two strings side by side. */
function endOfQuote(sql: string, from: number, quote: string, escapes: boolean): number {
  let at = from;
  while (at < sql.length && sql[at] !== quote) at += escapes && sql[at] === '\\' ? 2 : 1;
  return at + 1;
}

function endOfDollarQuote(sql: string, from: number, tag: string): number {
  const end = sql.indexOf(tag, from);
  return end < 0 ? sql.length : end + tag.length;
}

/** Block comments nest. */
function endOfComment(sql: string, from: number): number {
  let at = from;
  for (let depth = 1; depth > 0 && at < sql.length; ) {
    const change = sql.startsWith('/*', at) ? 1 : sql.startsWith('*/', at) ? -1 : 0;
    depth += change;
    at += change === 0 ? 1 : 2;
  }
  return at;
}
