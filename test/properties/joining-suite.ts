import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createApp, fail } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { invoicePaid } from '../support/stripe.ts';
import { isPlainlyFine, problemsOf } from './joining-model.ts';
import {
  begin,
  longPause,
  message,
  once,
  own,
  parallel,
  pause,
  programs,
  savepoint,
  unawaited,
  write,
} from './joining-programs.ts';
import { Run } from './joining-run.ts';
import { forAll } from './support.ts';

/** Each has the reply that it must get. */
const EXAMPLES = [
  ['a chain on tx that is not awaited', 500, [unawaited(write('tx'), write('tx'))]],
  ['a chain on the instance that is not awaited', 200, [unawaited(write('instance'), write('instance'))]],
  ['savepoints side by side', 500, [parallel([savepoint('commit', write())], [savepoint('throw', write())])]],
  ['a write beside a ROLLBACK', 500, [parallel([begin('throw', write(), pause)], [write('tx')])]],
  ['a message in a savepoint', 200, [savepoint('throw', write(), message), message]],
  ['transactions side by side', 200, [parallel([own('commit', write())], [own('throw', write())])]],
  ['a BEGIN on tx that waits for a user of tx', 200, [parallel([once('commit', write())], [begin('commit', write())])]],
  [
    'a BEGIN that outlives a ROLLBACK TO',
    500,
    [savepoint('throw', write(), unawaited(begin('throw', write('instance'), longPause)))],
  ],
  [
    'a BEGIN that outlives a RELEASE',
    500,
    [savepoint('commit', unawaited(begin('throw', write('instance'), longPause)))],
  ],
];

/** With `swallows`, the handler catches every error, and carries on. */
const casesOf = (program) =>
  fc.record({ program, failsFirst: fc.boolean(), swallows: fc.boolean() }, { noNullPrototype: true });

/** Resolves to a function that plays one case with an event of its own, checks what each delivery leaves, and gives the last reply's status. */
async function playerOn(backend) {
  // Room for every transaction that a program can open after the commit.
  const app = await createApp({ backend, connections: 20, timeoutMs: 10_000 });
  const { schema, hooks } = app;
  await app.sql(`CREATE TABLE ${schema}.ledger (event_id text, label text)`);
  let count = 0;

  return async ({ program, failsFirst, swallows }) => {
    // A type of its own, since hookonce remembers which handlers have met a unique violation.
    const event = invoicePaid({ type: `case.${++count}` });
    const world = { backend, instance: backend.instanceOf(app.db), hooks, schema, eventId: event.id, swallows };
    const runs = [];
    let mustFail = failsFirst;
    hooks.on('stripe', event.type, async (context) => {
      const run = new Run(world, `run ${runs.length + 1} `);
      runs.push(run);
      await run.handle(program, context);
      if (mustFail) fail();
    });
    await app.sql(`DELETE FROM ${schema}.ledger; DELETE FROM ${schema}.messages; DELETE FROM ${schema}.once_keys`);

    async function deliver() {
      const { status } = await app.deliver(event);
      for (const run of runs) await run.ended();
      const rows = await app.sql(`SELECT label FROM ${schema}.ledger
        UNION ALL SELECT payload::json #>> '{}' FROM ${schema}.messages
        UNION ALL SELECT key::json ->> 0 FROM ${schema}.once_keys`);
      return { status, found: [...rows.map(({ label }) => label), ...runs.flatMap(({ called }) => called)].sort() };
    }

    if (failsFirst) expect(await deliver()).toEqual({ status: 500, found: [] });
    mustFail = false;
    const outcome = await deliver();
    if (outcome.status === 200) {
      expect(problemsOf(runs.at(-1), outcome.found)).toEqual([]);
      expect(await deliver()).toEqual(outcome);
    } else {
      expect(outcome).toEqual({ status: 500, found: [] });
      if (isPlainlyFine(program, backend.savepoints))
        expect.fail(`It was refused: ${(await app.record(event)).errors.at(-1).message}`);
    }
    return outcome.status;
  };
}

function cases(backend) {
  test('leaves just what it meant to keep behind a 200, and nothing behind a 500', async () => {
    await forAll(casesOf(programs), await playerOn(backend), { runs: 200 });
  });

  test('gets 200 if there is nothing doubtful about it', async () => {
    const fine = programs.filter(
      (program) => program.some((step) => step.steps ?? step.branches) && isPlainlyFine(program, backend.savepoints),
    );
    await forAll(casesOf(fine), await playerOn(backend), { runs: 80 });
  });

  test.each(EXAMPLES)('with %s gets %i', async (_example, status, program) => {
    const play = await playerOn(backend);
    for (const flag of [false, true]) expect(await play({ program, failsFirst: flag, swallows: flag })).toBe(status);
  });
}

export function randomHandlers(backends) {
  describe.runIf(databaseUrl).each(Object.entries(backends))('a random handler on %s', (_name, backend) =>
    cases(backend),
  );
}
