import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PermanentFailure, RetryLater, Skip } from '../../src/index.ts';
import { createApp } from '../support/app.ts';
import { invoicePaid } from '../support/stripe.ts';
import { BACKOFF, endOfRun, MAX_ATTEMPTS, Model } from './model.ts';
import { forAll } from './support.ts';

const HOUR = 3_600_000;
const THROWN = { error: Error, RetryLater, Skip, PermanentFailure };
const TABLES = [
  'events',
  'messages',
  'once_keys',
  'latest_keys',
  'alerts',
  'failure_causes',
  'marks',
  'effects',
  'hourly_counts',
  'stale_hours',
];

/** A value that is repeated is that much likelier. */
const oneOf = fc.constantFrom;

const anEvent = fc.record({
  mode: oneOf('inline', 'inline', 'inline', 'deferred', 'deferred', 'unhandled'),
  runs: fc.array(oneOf('ok', 'ok', 'error', 'error', ...Object.keys(THROWN)), { minLength: 1, maxLength: 4 }),
  key: oneOf('a', 'a', 'a', 'b'),
  time: fc.nat(2),
});

const aStep = fc.oneof(
  { weight: 10, arbitrary: fc.tuple(oneOf('deliver'), fc.nat(2)) },
  { weight: 4, arbitrary: fc.tuple(oneOf('drain')) },
  { weight: 4, arbitrary: fc.tuple(oneOf('wait'), oneOf(1, BACKOFF, BACKOFF, 71, 72, 30 * 24)) },
  { weight: 3, arbitrary: fc.tuple(oneOf('retry', 'retry', 'skip'), fc.nat(2)) },
  fc.tuple(oneOf('prune'), fc.record({ payload: oneOf(0, 2), id: oneOf(Infinity, 2, 72) })),
  fc.tuple(oneOf('deploy')),
);

// The events of a story have one rule, so that they often meet at a key.
const aStory = fc.record({
  rule: oneOf('none', 'once', 'latest'),
  events: fc.array(anEvent, { minLength: 1, maxLength: 3 }),
  steps: fc.array(aStep, { maxLength: 30, size: 'max' }),
});

const inline = (runs, time = 0) => ({ mode: 'inline', runs, key: 'a', time });

/** From text such as 'deliver 0, wait 2, drain'. */
const stepsOf = (text) =>
  text.split(', ').map((step) => step.split(' ').map((word, index) => (index === 0 ? word : Number(word))));

/** Paths that a short run would seldom take by chance. */
const RARE_STORIES = [
  {
    rule: 'none',
    events: [inline(['RetryLater'])],
    steps: stepsOf('deliver 0, wait 71, drain, wait 1, drain, retry 0'),
  },
  {
    rule: 'none',
    events: [inline(['error'])],
    steps: stepsOf('deliver 0, deliver 0, wait 2, drain, deliver 0, retry 0'),
  },
  {
    rule: 'once',
    events: [inline(['Skip', 'ok']), inline(['ok'])],
    steps: stepsOf('deliver 0, deliver 1, retry 0, retry 1'),
  },
  {
    rule: 'latest',
    events: [inline(['ok'], 1), inline(['ok'], 1), inline(['ok'], 0)],
    steps: stepsOf('deliver 0, deliver 1, deliver 2, wait 720, drain, retry 2, deliver 0'),
  },
  {
    rule: 'none',
    events: [{ ...inline(['ok']), mode: 'unhandled' }],
    steps: stepsOf('deliver 0, deploy, drain, deliver 0'),
  },
];

test('any story of events goes as the docs say', async () => {
  const app = await createApp({ retry: { maxAttempts: MAX_ATTEMPTS, backoffMs: () => BACKOFF * HOUR } });
  await app.sql(`CREATE TABLE ${app.schema}.effects (n serial, event text)`);

  await forAll(
    aStory,
    async (story) => {
      const world = await World.begin(app, story);
      try {
        for (const [index, [action, argument]] of [...story.steps, ['drain']].entries()) {
          await world[action](argument);
          await world.compare(`after step ${index + 1}, ${action}`);
        }
      } finally {
        await world.hooks.stop();
      }
    },
    { runs: 12, examples: RARE_STORIES },
  );
});

/** A real consumer and the model side by side. Each step is a method, which takes it in both. */
class World {
  model = new Model();
  calls = [];
  /** The event of each attempt, whether or not it reached the handler. */
  attempted = [];

  static async begin(app, story) {
    await app.sql(`DO $$ BEGIN ${TABLES.map((table) => `DELETE FROM ${app.schema}.${table};`).join(' ')} END $$`);
    return new World(app, story);
  }

  constructor(app, { rule, events }) {
    this.app = app;
    this.real = app.twin({ db: app.db });
    this.hooks = this.real.hooks;
    this.rule = rule;
    this.events = events.map((event, index) => ({ ...event, rule, id: `evt_${index}` }));
    this.#handle('inline', 'inline');
    this.#handle('deferred', 'deferred');
  }

  async deliver(index) {
    const event = this.#event(index);
    const { id, mode: type, time } = event;
    const { status, body, replayed } = await this.real.deliver(invoicePaid({ id, type, created: 1e9 + time }));
    expect({ status, body, replayed }).toEqual(this.model.deliver(event));
  }

  async drain() {
    this.attempted = [];
    expect(await this.hooks.drain({ concurrency: 1 })).toEqual({ done: true });
    expect(this.attempted).toEqual(this.model.drain(this.attempted));

    const failures = this.real.alerts.filter(({ kind }) => kind === 'event_failed');
    // A count stands for failures of one type, past the first few with one cause.
    const typeOf = (eventId) => this.events.find(({ id }) => id === eventId).mode;
    const unnamed = [...this.model.alerts];
    for (const { eventId } of failures)
      expect(unnamed.splice(unnamed.indexOf(eventId), 1), 'alerts').toEqual([eventId]);
    const counted = this.real.alerts.flatMap(({ of, count }) => (of ? Array(count).fill(of.type) : []));
    expect(counted.sort(), 'counts').toEqual(unnamed.map(typeOf).sort());
    expect(this.real.alerts.filter(({ kind }) => kind === 'unhandled_events')).toHaveLength(this.model.unhandledAlerts);
    expect(this.real.sent.map(({ payload }) => payload).sort(), 'messages').toEqual(this.model.effects.toSorted());
  }

  async wait(hours) {
    for (const table of ['events', 'marks']) await this.app.age(table, `${hours} hours`);
    this.model.now += hours;
  }

  retry = (index) => this.#operate('retry', this.#event(index));
  skip = (index) => this.#operate('skip', this.#event(index));

  async prune(ages) {
    await this.hooks.prune({ payloadMs: ages.payload * HOUR, idMs: ages.id * HOUR });
    this.model.prune(ages);
  }

  deploy() {
    if (!this.model.deployed) this.#handle('unhandled', 'inline');
    this.model.deployed = true;
  }

  async compare(when) {
    const [stats, effects, ...records] = await Promise.all([
      this.hooks.stats(),
      this.app.sql(`SELECT event FROM ${this.app.schema}.effects ORDER BY n`),
      ...this.events.map(this.real.record),
    ]);
    for (const { id } of this.events) {
      const allowed = 1 + this.model.forgotten.filter((one) => one === id).length;
      expect(effects.filter(({ event }) => event === id).length, when).toBeLessThanOrEqual(allowed);
    }
    expect(this.calls, when).toEqual(this.model.calls);
    expect(
      effects.map(({ event }) => event),
      when,
    ).toEqual(this.model.effects);
    expect(records.map(outlineOf), when).toEqual(this.events.map((event) => this.model.record(event)));
    expect(stats, when).toMatchObject(this.model.stats());
    const days = records.flatMap((record) => record?.receivedAt.toISOString().slice(0, 10) ?? []);
    expect(
      stats.days.map(({ day }) => day),
      when,
    ).toEqual([...new Set(days)].sort());
  }

  #event(index) {
    return this.events[index % this.events.length];
  }

  async #operate(action, event) {
    const code = await this.hooks.events[action]('stripe', event.id).then(
      () => undefined,
      (error) => error.code ?? error,
    );
    expect(code, action).toBe(this.model[action](event));
  }

  #handle(type, mode) {
    const find = ({ id }) => this.events.find((event) => event.id === id);
    const keys = { once: (event) => ['pay', find(event).key], latest: (event) => find(event).key };
    const options = {
      mode,
      ...(this.rule !== 'none' && { [this.rule]: keys[this.rule] }),
      lock: ({ id }) => {
        this.attempted.push(id);
        return false;
      },
    };
    this.hooks.on('stripe', type, options, async ({ event, tx, outbox, attempt, tied }) => {
      const { id } = event;
      const end = endOfRun(find(event), this.calls.filter((call) => call.id === id).length);
      this.calls.push({ id, attempt, tied });
      await tx.query(`INSERT INTO ${this.app.schema}.effects (event) VALUES ($1)`, [id]);
      outbox.add('receipt', id);
      if (end !== 'ok') throw new THROWN[end](end);
      return id;
    });
  }
}

function outlineOf(record) {
  if (!record) return undefined;
  const { status, reason, result, attempts, duplicates, errors, payload, dueAt } = record;
  return {
    ...{ status, reason, result, attempts, duplicates },
    errors: errors.map(({ message }) => message),
    hasPayload: payload !== undefined,
    dueIn: dueAt && Math.max(0, Math.round((dueAt - Date.now()) / HOUR)),
  };
}
