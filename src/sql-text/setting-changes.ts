import { splitStatements } from './tokens.ts';

/** What a piece of SQL, or the source of a function, may set. */
export interface SettingChange {
  /** The change is for the session, not local, and so outlasts its transaction. */
  readonly isLasting: boolean;
  /** Every word that could name a setting. PostgreSQL has no list of custom ones. */
  readonly words: readonly string[];
  /** The setting that a SET for the session names, which outranks an earlier SET LOCAL. */
  readonly target: string | undefined;
}

/** A quick test that spares most statements the parsing. False matches, such as an UPDATE's SET, are harmless. */
const MAY_SET = /set_config|\breset\b|\bset\s+local\b|(?:^|[;/'\n]|\b(?:begin|then|else))\s*set\s/i;
const WORD = /[a-z_]\w*(?:\.\w+)*/g;

/** What can come before a command, in SQL or in PL/pgSQL. */
const BEFORE_COMMAND = new Set([undefined, 'begin', 'then', 'else']);
const FOR_THE_TRANSACTION = new Set([undefined, 'local', 'constraints', 'transaction']);

/** SET has its own syntax for these. */
const SPELLED_OTHERWISE = new Map([
  ['schema', 'search_path'],
  ['zone', 'timezone'],
  ['authorization', 'session_authorization'],
]);

/** Whether `sql` itself may change a setting or a mode until the end of the transaction. A false match is possible. */
export function mayChangeTransactionSettings(sql: string): boolean {
  return /set_config|set\s+(?:local|constraints|transaction)\b/i.test(sql);
}

export function settingChangeIn(sql: string, values?: unknown): SettingChange | undefined {
  if (!MAY_SET.test(sql)) return undefined;
  // Matched in the raw text, not the tokens, since a function may build this command as a string.
  let isLocal = /\bset\s+local\b/i.test(sql);
  let isLasting = false;
  let lastingCalls = 0;
  for (const { tokens } of splitStatements(sql)) {
    for (const [index, token] of tokens.entries()) {
      if (token === 'set_config') {
        if (lastArgument(tokens, index) === 'false') lastingCalls++;
      } else if ((token === 'set' || token === 'reset') && BEFORE_COMMAND.has(tokens[index - 1])) {
        isLasting ||= !FOR_THE_TRANSACTION.has(tokens[index + 1]);
      }
    }
  }
  // Any other call counts as local, also one inside a DO block or another string.
  isLocal ||= (sql.match(/\bset_config"?\s*\(/gi)?.length ?? 0) > lastingCalls;
  if (!isLocal && !isLasting && lastingCalls === 0) return undefined;
  // A setting's name may be a parameter, or a key in one.
  const text = `${sql} ${JSON.stringify(values ?? [], (_key, value) => (typeof value === 'bigint' ? null : value))}`;
  const words = text.toLowerCase().replaceAll('"', '').match(WORD) ?? [];
  return {
    isLasting: !isLocal,
    target: words[0] === 'set' ? words[words[1] === 'session' ? 2 : 1] : undefined,
    words: words.map((word) => SPELLED_OTHERWISE.get(word) ?? word),
  };
}

/** The last token of the call whose name is at `index`. */
function lastArgument(tokens: readonly string[], index: number): string | undefined {
  let depth = 0;
  for (let at = index + 1; at < tokens.length; at++) {
    if (tokens[at] === '(') depth++;
    if (tokens[at] === ')' && --depth === 0) return tokens[at - 1];
  }
  return undefined;
}
