import { functionsCalledIn } from './side-effects.ts';

/** Sends one statement of ours, and resolves to the text that it yields. */
export type Send = (text: string, ...values: string[]) => Promise<string | null>;

type Values = Record<string, string | null>;

const SETS_LOCALLY = String.raw`set_config|set\s+local`;
const LOCAL = new RegExp(SETS_LOCALLY, 'i');
const FOR_THE_SESSION = /set_config\s*\([^()]*,\s*false\s*\)/gi;
const SET_COMMAND = /(?:^|;)\s*(?:reset|set(?!\s+(?:local|constraints|transaction)\b))\s/i;
const WORD = String.raw`[a-z_]\w*(?:\.\w+)*`;

/** SET LOCAL has its own syntax for these. */
const UNNAMED = ['role', 'search_path', 'session_authorization', 'timezone'];

// PostgreSQL has no list of custom settings. So each word that could name one is tried: those in $1, and those in the
// source of the functions in $2 that set something.
const READ = `
  SELECT json_object_agg(word, current_setting(word, true) ORDER BY word)::text FROM (
    SELECT json_array_elements_text($1::text::json)
    UNION SELECT (regexp_matches(lower(prosrc) || ' ${UNNAMED.join(' ')}', $w$${WORD}$w$, 'g'))[1] FROM pg_catalog.pg_proc
    WHERE proname = ANY (ARRAY(SELECT json_array_elements_text($2::text::json))::name[])
      AND prosrc ~* $w$${SETS_LOCALLY}$w$ AND pronamespace <> 'pg_catalog'::regnamespace
  ) AS words (word)
  WHERE word LIKE '%.%' OR word IN ('role', 'session_authorization') OR word IN (
    SELECT lower(name) FROM pg_catalog.pg_settings WHERE context IN ('user', 'superuser') AND name !~ '^transaction_')`;

const WRITE = `
  SELECT count(set_config(key, value, true))::text FROM json_each_text($1::text::json)
  WHERE value IS DISTINCT FROM current_setting(key, true)`;

export function setsLocally(sql: string): boolean {
  return LOCAL.test(sql) && LOCAL.test(sql.replace(FOR_THE_SESSION, ''));
}

export function setsForSession(sql: string): boolean {
  return SET_COMMAND.test(sql) || sql.search(FOR_THE_SESSION) >= 0;
}

interface Changes {
  /** What the settings were before the session changed them. Other sessions see these. */
  before: Values;
  /** What to put back when its transaction ends. */
  beforeLocal: Values;
  /** Its own values, while another session runs. */
  own?: Values;
}

/**
 * Keeps a role or a setting with the session that set it, and ends a local one with that session's transaction.
 * PostgreSQL would keep it until the event's COMMIT, and apply it to every other query meanwhile.
 */
export class SessionSettings {
  readonly #send: Send;
  readonly #changes = new Map<object, Changes>();
  /** The session whose values are in force. */
  inForce: object | undefined;

  constructor(send: Send) {
    this.#send = send;
  }

  needsSwitch(session: object): boolean {
    return this.inForce ? this.inForce !== session : this.#changes.has(session);
  }

  async switchTo(session: object | undefined): Promise<void> {
    const last = this.inForce && this.#changes.get(this.inForce);
    if (last) {
      last.own = await this.#read(Object.keys(last.before), []);
      await this.#write(last.before);
    }
    const own = session && this.#changes.get(session)?.own;
    this.inForce = own && session;
    if (own) await this.#write(own);
  }

  /** Notes the present value of all that `sql` may be about to set. */
  async remember(session: object, sql: string, values: unknown): Promise<void> {
    const functions = functionsCalledIn(sql);
    const isLasting = setsForSession(sql) && !setsLocally(sql);
    const words = isLasting || setsLocally(sql) ? [...UNNAMED, ...wordsIn(sql), ...wordsIn(textOf(values))] : [];
    const found = await this.#read(words, functions);
    if (Object.keys(found).length === 0) return;
    const { before, beforeLocal } = this.#changes.get(session) ?? {};
    this.#changes.set(session, {
      before: { ...found, ...before },
      beforeLocal: { ...(!isLasting && found), ...beforeLocal },
    });
    this.inForce = session;
  }

  /** Called when the session's transaction has ended. */
  async end(session: object): Promise<void> {
    const change = this.#changes.get(session);
    if (!change) return;
    await this.#write(change.beforeLocal);
    change.beforeLocal = {};
  }

  /** What a session has set for good stays for the next, as it would on a pooled connection. */
  release(session: object): void {
    const change = this.#changes.get(session);
    if (change && this.inForce === session) change.before = change.beforeLocal;
  }

  async #read(words: readonly string[], functions: readonly string[]): Promise<Values> {
    if (words.length + functions.length === 0) return {};
    return JSON.parse((await this.#send(READ, JSON.stringify(words), JSON.stringify(functions))) ?? '{}');
  }

  async #write(values: Values): Promise<void> {
    if (Object.keys(values).length > 0) await this.#send(WRITE, JSON.stringify(values));
  }
}

function wordsIn(text: string): string[] {
  return text.toLowerCase().replaceAll('"', '').match(new RegExp(WORD, 'g')) ?? [];
}

/** A setting's name may be a parameter, or a key in one. */
function textOf(values: unknown): string {
  return JSON.stringify(values ?? [], (_key, value) => (typeof value === 'bigint' ? null : value));
}
