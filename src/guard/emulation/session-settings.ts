// Keeps a role or a setting with the session that set it, and ends a local one with that session's transaction.
// PostgreSQL would keep it until the event's COMMIT, and apply it to every other query meanwhile.

import { settingChangeIn } from '../../sql-text/setting-changes.ts';
import { functionsCalledIn } from '../../sql-text/side-effects.ts';

/** Sends a statement of hookonce's own, past the queue, and resolves to its single text value. */
export type Send = (text: string, ...values: string[]) => Promise<string | null>;

type SettingValues = Record<string, string | null>;

/** Takes a list of words, and returns the current value of each that could be a setting. */
const READ_SETTINGS = `
  SELECT json_object_agg(word, current_setting(word, true) ORDER BY word)::text
  FROM (SELECT DISTINCT json_array_elements_text($1::text::json)) AS words (word)
  WHERE word LIKE '%.%' OR word IN ('role', 'session_authorization') OR word IN (
    SELECT lower(name) FROM pg_catalog.pg_settings WHERE context IN ('user', 'superuser') AND name !~ '^transaction_')`;

const WRITE_SETTINGS = `
  SELECT count(set_config(key, value, true))::text FROM json_each_text($1::text::json)
  WHERE value IS DISTINCT FROM current_setting(key, true)`;

const READ_FUNCTION_SOURCE = `
  SELECT string_agg(prosrc, ';') FROM pg_catalog.pg_proc
  WHERE proname = $1::text::name AND prosrc ~* 'set' AND pronamespace <> 'pg_catalog'::regnamespace`;

type FunctionSources = Map<string, { readonly text: string; readonly readAt: number }>;

/** By driver and name: the source of each function that a handler has called, or '' if it sets nothing. */
const sourcesByDriver = new WeakMap<object, FunctionSources>();

/**
 * A migration may replace a function, so a cached source expires: after this long or, in a transaction, with the run.
 */
const SOURCE_CACHE_MS = 10_000;

interface Changes {
  /** What the settings were before the session changed them. Other sessions see these. */
  before: SettingValues;
  /** The values to restore when the session's transaction ends. */
  beforeLocal: SettingValues;
  /** The session's own values, saved while another session uses the connection. */
  own?: SettingValues;
}

/** Swaps the connection's settings whenever a different session is about to use it. */
export class SessionSettings {
  readonly #send: Send;
  readonly #sources: FunctionSources;
  readonly #startedAt = performance.now();
  readonly #changes = new Map<object, Changes>();
  /** The session whose changed settings the connection has now, if any. */
  appliedSession: object | undefined;

  constructor(send: Send, driver: object) {
    this.#send = send;
    this.#sources = sourcesByDriver.get(driver) ?? new Map();
    sourcesByDriver.set(driver, this.#sources);
  }

  needsSwitch(session: object): boolean {
    return this.appliedSession ? this.appliedSession !== session : this.#changes.has(session);
  }

  async switchTo(session: object | undefined): Promise<void> {
    const previous = this.appliedSession && this.#changes.get(this.appliedSession);
    if (previous) {
      previous.own = await this.#read(Object.keys(previous.before));
      await this.#write(previous.before);
    }
    const own = session && this.#changes.get(session)?.own;
    this.appliedSession = own && session;
    if (own) await this.#write(own);
  }

  /**
   * Replaces `switchTo` after an SQL error. No statement can run then, and the rollback restores the session's values.
   */
  recordRollbackBy(session: object): void {
    this.appliedSession = this.#changes.has(session) ? session : undefined;
  }

  /** Saves the present value of all that `sql`, or a function that it calls, may be about to set. */
  async saveBeforeChange(session: object, sql: string, values: unknown, isInTransaction: boolean): Promise<void> {
    const since = this.#startedAt - (isInTransaction ? 0 : SOURCE_CACHE_MS);
    let text = sql;
    for (const name of functionsCalledIn(sql)) {
      let source = this.#sources.get(name);
      if (!source || source.readAt < since) {
        source = { readAt: performance.now(), text: (await this.#send(READ_FUNCTION_SOURCE, name)) ?? '' };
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
    this.appliedSession = session;
  }

  /** Called when the session's transaction has ended. */
  async restoreLocal(session: object): Promise<void> {
    const change = this.#changes.get(session);
    if (!change) return;
    await this.#write(change.beforeLocal);
    change.beforeLocal = {};
  }

  /** A non-local setting stays for later sessions, as it would on a pooled connection that is not closed. */
  release(session: object, isBroken: boolean): void {
    const change = this.#changes.get(session);
    if (change && !isBroken && this.appliedSession === session) change.before = change.beforeLocal;
  }

  async #read(words: readonly string[]): Promise<SettingValues> {
    return words.length === 0 ? {} : JSON.parse((await this.#send(READ_SETTINGS, JSON.stringify(words))) ?? '{}');
  }

  async #write(values: SettingValues): Promise<void> {
    if (Object.keys(values).length > 0) await this.#send(WRITE_SETTINGS, JSON.stringify(values));
  }
}
