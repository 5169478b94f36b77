import { setTimeout as sleep } from 'node:timers/promises';
import { createConsumer } from 'hookonce';
import pg from 'pg';
import { SECRET } from '../support/stripe.ts';
import { startCluster } from './cluster.ts';
import { planClusterFaults } from './cluster-faults.ts';
import { startDatabase } from './databases.ts';
import { planFaults } from './faults.ts';
import { startFleet } from './fleet.ts';
import { audit, joinedRuns, runsByOwner, runsByPath, sharedTransactions, TABLES } from './ledger.ts';
import { startMail } from './mail.ts';
import { createNetwork } from './network.ts';
import { pathSourcesOf, REPLAYED_TYPES } from './paths.js';
import { buildRelease, migrateWithRelease } from './release-0.1.ts';
import { planUpgrade } from './rolling-upgrade.ts';
import { deliverAll } from './sender.ts';
import { sourcesOf } from './sources.js';
import { ALL_PAIRS, BATCH, nameIn, storyOf } from './story.ts';

/** A run that gets no further for this long is stuck, which is a finding too. */
const STUCK_MS = 90_000;

/** A session on Citus is slow to start, and a timeout closes it. With the usual 2 s, a busy machine does little but reconnect. */
const CITUS_TIMEOUT_MS = 6000;

/**
 * Makes every claim succeed, and lets a second finish commit, or a retry of an event that the worker has skipped would never
 * get a 2xx. The DROP fails if a function is no longer the one in use.
 */
const DISABLE_THE_CLAIM = `
  DROP FUNCTION hookonce.claim_event(text, text, text, text, text, text, text), hookonce.find_finished(text, text, json, text[]);
  CREATE FUNCTION hookonce.claim_event(p_tenant text, p_source text, p_id text, p_keys text, text, text, p_deadline_ms text)
  RETURNS text LANGUAGE sql AS $$
    SELECT hookonce.begin_work(p_deadline_ms) WHERE p_deadline_ms IS NOT NULL;
    SELECT json_build_object('token', pg_current_xact_id()::text,
      'cutOver', (SELECT json_build_object('changes', changes) FROM hookonce.cut_overs WHERE source = p_source),
      'keys', CASE WHEN p_keys IS NOT NULL THEN hookonce.claim_keys(p_tenant, p_source, p_keys::jsonb, false) END,
      'stored', (SELECT json_build_object('status', status, 'attempts', attempts, 'due', true) FROM hookonce.events
                 WHERE source = p_source AND id = p_id AND tenant = p_tenant))::text $$;
  CREATE FUNCTION hookonce.find_finished(p_tenant text, p_source text, p_ids json, text[]) RETURNS text LANGUAGE sql AS $$
    SELECT json_agg(NULL::text)::text FROM json_array_elements(p_ids) $$;
  CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN DELETE FROM hookonce.events WHERE source = NEW.source AND id = NEW.id AND tenant = NEW.tenant
      AND status IN ('completed', 'skipped'); RETURN NEW; END $$;
  CREATE TRIGGER forget BEFORE INSERT ON hookonce.events FOR EACH ROW EXECUTE FUNCTION forget()`;

/** Drops the stored row of each event whose reply was late, after the write has answered. */
const DROP_LATE_EVENTS = `
  CREATE FUNCTION drop_late() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN DELETE FROM hookonce.events WHERE source = NEW.source AND id = NEW.id AND tenant = NEW.tenant AND status = 'pending'
      AND position('dawdles' IN payload) > 0; RETURN NULL; END $$;
  CREATE CONSTRAINT TRIGGER drop_late AFTER INSERT ON hookonce.events INITIALLY DEFERRED FOR EACH ROW
    WHEN (NEW.source = 'hasty') EXECUTE FUNCTION drop_late()`;

/** Takes each key's lock on whichever node the client has reached, as on plain PostgreSQL. */
const LOCK_ON_THE_ENTRY_NODE = `
  CREATE OR REPLACE FUNCTION hookonce.try_lock_key(p_name text) RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN RETURN pg_try_advisory_xact_lock(hookonce.key_lock(p_name)); END $$`;

/** No fault explains these: SQL that Citus does not support, SQL that is wrong, and a layout taken for unsafe. A retry could hide them. */
const REFUSAL = /^(0A000|42...|55H04) /;

/** Lends an operator's consumer, straight on the primary. */
export async function asOperator(database, use, sources) {
  const db = new pg.Pool({ connectionString: database.url(), max: 2 });
  const hooks = createConsumer({ db, sources });
  return use(hooks).finally(() => db.end());
}

/** Each failure that no alert names must use up one from a count for its kind or type. A repeated count adds none. */
function countLedger(alerts) {
  const used = new Map();
  return (name) => {
    const { countId } =
      alerts.find(
        ({ of, countId, count }) => of && (of.messageKind ?? of.type) === name && (used.get(countId) ?? 0) < count,
      ) ?? {};
    if (countId) used.set(countId, (used.get(countId) ?? 0) + 1);
    return countId !== undefined;
  };
}

/**
 * Waits for the backlog to empty. What has been given up, and reported, is retried as an operator would. While `isCommitting`,
 * some node may not yet show rows that have committed.
 */
export async function settle(hooks, mail, isCommitting = async () => false) {
  const found = { stuck: [], unreported: [] };
  const retried = new Map();
  const useCount = countLedger(mail.alerts);
  for (let least = Number.POSITIVE_INFINITY, since = Date.now(); ; await sleep(250)) {
    const wasCommitting = await isCommitting();
    const { events, messages } = (await hooks.stats()).backlog;
    const unseen = Number(wasCommitting || (await isCommitting()));
    const left = events.pending + events.failed + messages.pending + messages.failed + unseen;
    if (left === 0) return { found, retried };
    if (left < least) [least, since] = [left, Date.now()];

    const list = async (status) =>
      (await Promise.all([hooks.events, hooks.messages].map((api) => api.list({ status })))).flatMap(
        ({ items }) => items,
      );
    const describe = ({ id, errors }) => `${id}: ${errors.at(-1)?.message ?? 'no error'}`;
    if (Date.now() - since > STUCK_MS) {
      const stuck = [...(await list('pending')).map(describe), ...(unseen ? ['a prepared transaction'] : [])];
      return { found: { stuck, unreported: (await list('failed')).map(describe) }, retried };
    }
    for (const { source, tenant, id, kind, type, errors } of await list('failed')) {
      const isNamed = mail.alerts.some((alert) => (alert.eventId ?? alert.messageId) === id && alert.tenant === tenant);
      if (!isNamed && !useCount(kind ?? type)) continue;
      await (kind ? hooks.messages.retry(id) : hooks.events.retry(source, id, { tenant: tenant ?? null }));
      retried.set(nameIn({ source, tenant }, id), errors.at(-1)?.code ?? errors.at(-1)?.message);
    }
  }
}

/**
 * Of the events that were held for `unknown_history`, those that nothing explains. `accept` gains tenants when it is first
 * given one, and each window has the same ids and keys for two tenants. So the default tenant's first few may be anyone's.
 */
async function heldWithoutCause(database, retried) {
  const rows = await database.sql(`SELECT id FROM hookonce.events WHERE source = 'queue' AND cut_overs IS NULL`);
  const numberIn = (name) => Number(name.split('_').at(-1));
  // Events that share a key are two apart at most.
  const isNearOne = (name) => rows.some(({ id }) => Math.abs(numberIn(id) - numberIn(name)) <= 2);
  const held = retried.filter(([, cause]) => cause === 'unknown_history').map(([name]) => name);
  return held.filter((name) => !name.startsWith('queue/') || !isNearOne(name));
}

/** Counts what only the sender can see: the events whose late reply was `pending`, and the answers of the caller in SQL. */
function countAnswers() {
  const late = new Set();
  const sql = {};
  function onAnswer(delivery, path, body) {
    const { id, data } = delivery.event;
    if (path === '/sql') sql[body] = (sql[body] ?? 0) + 1;
    else if (data.object.dawdles && body.includes('"pending"')) late.add(nameIn(delivery, id));
  }
  return { late, sql, onAnswer };
}

/**
 * One run on servers of its own, which begins on release 0.1 if it `upgrades`. Citus has none of the ways in of paths.js.
 * Resolves to what happened, and to each kind of finding.
 */
export async function runChaos({
  seed,
  topology,
  events: size,
  faults: count,
  sabotage = [],
  upgrades,
  light,
  onProgress,
}) {
  const isCitus = topology === 'citus';
  const sources = { ...sourcesOf(SECRET, true), ...(!isCitus && pathSourcesOf(SECRET)) };
  const started = [];
  const start = async (starting) => started[started.push(await starting) - 1];
  const stuck = new AbortController();
  const watchdog = setTimeout(() => stuck.abort(new Error(`No event was acknowledged for ${STUCK_MS} ms.`)), STUCK_MS);
  try {
    const database = await start(isCitus ? startCluster() : startDatabase(topology));
    const operate = (use) => asOperator(database, use, sources);
    const release = upgrades && (await start(buildRelease()));
    await (release ? migrateWithRelease(release, database.url()) : operate((hooks) => hooks.migrate()));
    await database.sql(TABLES);
    if (isCitus) await database.distribute();
    if (sabotage.includes('claim')) await database.sql(DISABLE_THE_CLAIM);
    if (sabotage.includes('late')) await database.sql(DROP_LATE_EVENTS);
    if (sabotage.includes('locks')) await database.sql(LOCK_ON_THE_ENTRY_NODE);
    const network = await start(createNetwork());
    const ports = await Promise.all(database.ports.map(network.listen));
    const mail = await start(startMail());
    const urls = ports.map((port) => `postgres://postgres@127.0.0.1:${port}/${database.name}`);
    const isSabotaged = sabotage.includes('upgrade');
    const upgrade = release ? planUpgrade({ release, events: size, database, network, isSabotaged }) : undefined;
    const env = {
      MAIL_URL: mail.url,
      SECRET,
      BATCH,
      SABOTAGE: sabotage.join(),
      HAS_TENANTS: true,
      HAS_PATHS: !isCitus,
    };
    const fleet = await start(
      startFleet(isCitus ? { ...env, TIMEOUT_MS: CITUS_TIMEOUT_MS } : env, urls, upgrade?.version),
    );

    const world = { seed, events: size, count, topology, fleet, database, network, mail };
    const plan = isCitus
      ? planClusterFaults(world)
      : planFaults({ ...world, others: upgrade?.stepsOf(fleet), pathsFrom: upgrade?.endsAt });
    const setting = isCitus
      ? database.story()
      : { casts: ALL_PAIRS, replayed: REPLAYED_TYPES, prologue: upgrade?.prologue };
    const { sendings: story, expected } = storyOf(seed, (told) => told < size || plan.needsEvents?.(), {
      ...setting,
      light,
    });
    const sendings = upgrade?.withOldCopies(story) ?? story;
    let sent = 0;
    const mayStart = (index) => {
      watchdog.refresh();
      onProgress?.(index);
      sent++;
      return plan.mayStart(index);
    };
    const { late, sql, onAnswer } = countAnswers();
    const { receivers } = fleet;
    const replies = await deliverAll({ seed, sendings, receivers, mayStart, onAnswer, signal: stuck.signal });
    const { faults, inBatches, inPaths, found: ofFaults } = await plan.ended();
    const replayedByWorkers = (await runsByPath(database)).replay ?? 0;
    const isCommitting = isCitus ? database.hasPrepared : undefined;
    const settled = () => operate((hooks) => settle(hooks, mail, isCommitting));
    const ends = [await settled()];
    if (!isCitus && Object.values(ends[0].found).flat().length === 0) {
      const isDone = await Promise.race([
        fleet.finishReplay().then(() => true),
        sleep(STUCK_MS, false, { ref: false }),
      ]);
      ends.push(await settled());
      if (!isDone) ends[1].found.stuck.push('the replay');
    }
    const { found } = ends.at(-1);
    const retried = {};
    for (const cause of ends.flatMap((end) => [...end.retried.values()])) retried[cause] = (retried[cause] ?? 0) + 1;
    const findings = {
      ...(await audit({ expected, database, mail })),
      ...found,
      'held without cause': await heldWithoutCause(
        database,
        ends.flatMap((end) => [...end.retried]),
      ),
      ...ofFaults,
      ...(isCitus && { 'statements refused': Object.keys(network.errors).filter((error) => REFUSAL.test(error)) }),
      'processes ended': fleet.surprises,
    };
    const batches = {
      shared: await sharedTransactions(database),
      faults: inBatches,
      failures: network.failuresInBatches(),
    };
    const [joined, owners] = [await joinedRuns(database), await runsByOwner(database)];
    const cluster = isCitus && { sent, errors: network.errors, ...(await database.spread()) };
    const runs = await runsByPath(database);
    const paths = !isCitus && {
      'late replies stored': late.size,
      'runs in accept': runs.accept ?? 0,
      'runs in SQL': runs.sql ?? 0,
      'stored by SQL': sql.stored ?? 0,
      'copies that SQL refused': (sql.busy ?? 0) + (sql.duplicate ?? 0),
      'replayed beside traffic': replayedByWorkers,
    };
    const happened = {
      replies,
      faults,
      inPaths,
      batches,
      joined,
      owners,
      paths,
      sql,
      upgrade: await upgrade?.counts(),
    };
    return { ...happened, cluster, retried, messages: mail.keys.size, sends: mail.sends, findings };
  } finally {
    clearTimeout(watchdog);
    for (const part of started.reverse()) await part.remove();
  }
}
