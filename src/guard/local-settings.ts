import { functionsCalledIn } from './side-effects.ts';

/** Sends one statement of ours, and resolves to the text that it yields. */
export type Send = (text: string, ...values: string[]) => Promise<string | null>;

type Values = Record<string, string | null>;

const SETS_LOCALLY = String.raw`set_config|set\s+local`;
const LOCAL = new RegExp(SETS_LOCALLY, 'i');
const FOR_THE_SESSION = /set_config\s*\([^()]*,\s*false\s*\)/gi;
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

/**
 * Keeps a role or a setting with the session that set it locally. PostgreSQL would keep it until the event's COMMIT,
 * and apply it to every other query meanwhile.
 */
export class LocalSettings {
  readonly #send: Send;
  /** For each session: what its settings were before it changed them and, while another session runs, its own values. */
  readonly #changes = new Map<object, { before: Values; own?: Values }>();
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
    const words = setsLocally(sql) ? [...UNNAMED, ...wordsIn(sql), ...wordsIn(textOf(values))] : [];
    if (words.length + functions.length === 0) return;
    const found = await this.#read(words, functions);
    if (Object.keys(found).length === 0) return;
    this.#changes.set(session, { before: { ...found, ...this.#changes.get(session)?.before } });
    this.inForce = session;
  }

  /** Called when the session's transaction has ended. */
  async end(session: object): Promise<void> {
    const change = this.#changes.get(session);
    if (!change) return;
    this.#changes.delete(session);
    this.inForce = undefined;
    await this.#write(change.before);
  }

  async #read(words: readonly string[], functions: readonly string[]): Promise<Values> {
    return JSON.parse((await this.#send(READ, JSON.stringify(words), JSON.stringify(functions))) ?? '{}');
  }

  #write(values: Values): Promise<unknown> {
    return this.#send(WRITE, JSON.stringify(values));
  }
}

function wordsIn(text: string): string[] {
  return text.toLowerCase().replaceAll('"', '').match(new RegExp(WORD, 'g')) ?? [];
}

/** A setting's name may be a parameter, or a key in one. */
function textOf(values: unknown): string {
  return JSON.stringify(values ?? [], (_key, value) => (typeof value === 'bigint' ? null : value));
}
