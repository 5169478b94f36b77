/** A statement, as `splitStatements` finds it between semicolons. */
export interface SqlStatement {
  /** Where its first token starts and its last one ends. */
  readonly start: number;
  end: number;
  /** Words are in lower case. A quoted name keeps its quotes and its case. A string of any kind becomes `'`. */
  readonly tokens: string[];
}

// PostgreSQL treats every character outside ASCII as a letter.
const TOKEN =
  /(?<blank>[ \t\n\r\f\v]+|--[^\n\r]*)|(?<comment>\/\*)|(?<quote>[eE]?'|")|(?<dollar>\$(?:[A-Za-z_\x80-\uffff][\w\x80-\uffff]*)?\$)|[A-Za-z_\x80-\uffff][\w$\x80-\uffff]*|./sy;

/** `backslashEscapes` is true when the session has `standard_conforming_strings` off. */
export function splitStatements(sql: string, backslashEscapes = false): SqlStatement[] {
  const statements: SqlStatement[] = [];
  let current: SqlStatement | undefined;
  let afterEscapeString = false;
  for (let at = 0; at < sql.length; ) {
    const start = at;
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

    if (token === ';') {
      current = undefined;
      continue;
    }
    if (!current) {
      current = { start, end: at, tokens: [] };
      statements.push(current);
    }
    current.end = at;
    current.tokens.push(quote === '"' ? sql.slice(start, at) : quote || dollar ? "'" : token.toLowerCase());
  }
  return statements;
}

/** The name that a token spells, if it is a word or a quoted name. */
export function nameIn(token: string): string | undefined {
  if (token.startsWith('"')) return token.slice(1, -1);
  return /^[a-z_\x80-\uffff]/.test(token) ? token : undefined;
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
