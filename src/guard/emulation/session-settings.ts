import { settingChangeIn } from '../../sql-text/setting-changes.ts';
import { functionsCalledIn } from '../../sql-text/side-effects.ts';

/** Sends one statement of ours, and resolves to the text that it yields. */
export type Send = (text: string, ...values: string[]) => Promise<string | null>;

type Values = Record<string, string | null>;

const READ = `
  SELECT json_object_agg(word, current_setting(word, true) ORDER BY word)::text
  FROM (SELECT DISTINCT json_array_elements_text($1::text::json)) AS words (word)
  WHERE word LIKE '%.%' OR word IN ('role', 'session_authorization') OR word IN (
    SELECT lower(name) FROM pg_catalog.pg_settings WHERE context IN ('user', 'superuser') AND name !~ '^transaction_')`;

const WRITE = `
  SELECT count(set_config(key, value, true))::text FROM json_each_text($1::text::json)
  WHERE value IS DISTINCT FROM current_setting(key, true)`;

const SOURCE = `
  SELECT string_agg(prosrc, ';') FROM pg_catalog.pg_proc
  WHERE proname = $1::text::name AND prosrc ~* 'set' AND pronamespace <> 'pg_catalog'::regnamespace`;

type Sources = Map<string, { readonly text: string; readonly readAt: number }>;

/** By driver and name: the source of each function that a handler has called, if it could set something. */
const sources = new WeakMap<object, Sources>();

/** A migration may replace a function. A plain query trusts a source for this long, to save a round trip. */
const SOURCE_MS = 10_000;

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
  readonly #sources: Sources;
  readonly #startedAt = performance.now();
  readonly #changes = new Map<object, Changes>();
  /** The session whose values are in force. */
  inForce: object | undefined;

  constructor(send: Send, driver: object) {
    this.#send = send;
    this.#sources = sources.get(driver) ?? new Map();
    sources.set(driver, this.#sources);
  }

  needsSwitch(session: object): boolean {
    return this.inForce ? this.inForce !== session : this.#changes.has(session);
  }

  async switchTo(session: object | undefined): Promise<void> {
    const last = this.inForce && this.#changes.get(this.inForce);
    if (last) {
      last.own = await this.#read(Object.keys(last.before));
      await this.#write(last.before);
    }
    const own = session && this.#changes.get(session)?.own;
    this.inForce = own && session;
    if (own) await this.#write(own);
  }

  /** In place of `switchTo` for a rollback after an error: no statement can run, and it restores that session's values. */
  noteRollbackBy(session: object): void {
    this.inForce = this.#changes.has(session) ? session : undefined;
  }

  /** Notes the present value of all that `sql`, or a function that it calls, may be about to set. */
  async remember(session: object, sql: string, values: unknown, isInTransaction: boolean): Promise<void> {
    const since = this.#startedAt - (isInTransaction ? 0 : SOURCE_MS);
    let text = sql;
    for (const name of functionsCalledIn(sql)) {
      let source = this.#sources.get(name);
      if (!source || source.readAt < since) {
        source = { readAt: performance.now(), text: (await this.#send(SOURCE, name)) ?? '' };
        this.#sources.set(name, source);
      }
      text += `\n;${source.text}`;
    }
    const change = settingChangeIn(text, values);
    if (!change) return;
    const found = await this.#read(change.words);
    const { before, beforeLocal = {} } = this.#changes.get(session) ?? {};
    if (change.isLasting && change.target) delete beforeLocal[change.target];
    this.#changes.set(session, {
      before: { ...found, ...before },
      beforeLocal: change.isLasting ? beforeLocal : { ...found, ...beforeLocal },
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

  /** What a session has set for good stays for the next, as on a pooled connection that is not closed. */
  release(session: object, isBroken: boolean): void {
    const change = this.#changes.get(session);
    if (change && !isBroken && this.inForce === session) change.before = change.beforeLocal;
  }

  async #read(words: readonly string[]): Promise<Values> {
    return words.length === 0 ? {} : JSON.parse((await this.#send(READ, JSON.stringify(words))) ?? '{}');
  }

  async #write(values: Values): Promise<void> {
    if (Object.keys(values).length > 0) await this.#send(WRITE, JSON.stringify(values));
  }
}
