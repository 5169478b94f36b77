// One competitor: its server processes, its ledger, and the rounds that it has run.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { newPayment, requestFor } from './deliveries.js';
import { Ledger } from './ledger.js';
import { openSender } from './sender.js';

const MODULES = {
  textbook: './sides/textbook.js',
  unprotected: './sides/unprotected.js',
  'no database': './sides/no-database.js',
  hookonce: './sides/hookonce.js',
  'pg-boss': './pg-boss/side.js',
};

/** Duplicates go round this many finished events, so no two that are in flight are the same. */
const FINISHED_EVENTS = 10_000;
const EFFECT_WAIT_MS = 120_000;

let schemas = 0;

/**
 * `kind` is a key of MODULES, which gets `options`. The load is new events of `type` from `customers`, or with `repeats`,
 * duplicates. With `untilEffect`, a round ends when the last account is credited, and not at the last reply.
 */
export async function startSide(db, url, spec) {
  const { kind, type, options, customers, repeats, untilEffect, processes = 1, prepare } = spec;
  const schema = `side_${++schemas}`;
  const ledger = new Ledger(db, schema, kind === 'hookonce' ? 'messages' : 'receipts');
  await ledger.create();
  const settings = JSON.stringify({ module: MODULES[kind], url, schema, options });
  const servers = Array.from({ length: processes }, () =>
    fork(new URL('./server.js', import.meta.url), [settings], { execArgv: [] }),
  );
  const ports = await Promise.all(servers.map(async (server) => (await answerOf(server)).port));
  await prepare?.(db, schema);
  const sender = await openSender(ports);

  /** Resolves to each process's memory. */
  const tell = (step) => Promise.all(servers.map((server) => server.send(step) && answerOf(server)));

  function newPayments(count) {
    const payments = Array.from({ length: count }, () => newPayment(type, customers));
    ledger.expect(payments);
    return payments;
  }

  const finished = repeats ? newPayments(Math.min(repeats, FINISHED_EVENTS)) : [];
  await sender.send(finished.map(requestFor));
  let repeated = 0;
  const duplicates = (count) => Array.from({ length: count }, () => finished[repeated++ % finished.length]);

  return {
    schema,
    memory: () => tell('memory'),
    /** Has the side do what it has deferred, and throws unless its ledger is right. */
    check: () => tell('finish').then(() => ledger.check()),
    pids: servers.map(({ pid }) => pid),
    /** Resolves to the events in a second, and each reply's milliseconds. */
    async round(count) {
      const requests = (repeats ? duplicates(count) : newPayments(count)).map(requestFor);
      const began = performance.now();
      const latencies = await sender.send(requests);
      await tell('settle');
      while (untilEffect && !(await ledger.isPaidUp())) {
        if (performance.now() - began > EFFECT_WAIT_MS) throw new Error(`${kind} has not done its work.`);
        await sleep(25);
      }
      return { rate: (count * 1000) / (performance.now() - began), latencies };
    },
    async stop() {
      sender.close();
      await Promise.all(servers.map((server) => server.kill() && once(server, 'exit')));
    },
  };
}

function answerOf(server) {
  return new Promise((resolve, reject) => {
    const died = (code) => reject(new Error(`A server ended with ${code}.`));
    server.once('exit', died).once('message', (answer) => {
      server.off('exit', died);
      resolve(answer);
    });
  });
}
