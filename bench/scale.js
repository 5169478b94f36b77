// More processes, a database further away, and what a long run takes of disk and memory.
import { contest, quantile, ratioOf } from './contest.js';
import { startDelayingProxy } from './delaying-proxy.js';
import { inThousands, printTable } from './print.js';
import { startSide } from './side.js';
import { consumerOn } from './sides/hookonce.js';

const WORKS = {
  textbook: { kind: 'textbook' },
  'Inline, default options': { kind: 'hookonce' },
  'Inline, lock and batch: 32': { kind: 'hookonce', options: { batch: 32 } },
  'Deferred acknowledgements': { kind: 'hookonce', options: { mode: 'deferred', batch: 32 } },
};

const beside = (found, base) => `${inThousands(found.rate)} (${ratioOf(found, base).ratio.toFixed(2)}×)`;

export async function measureProcesses(bench) {
  const rows = [];
  for (const [work, spec] of Object.entries(WORKS)) {
    const found = await contest(bench, Object.fromEntries([1, 2, 4].map((n) => [n, { ...spec, processes: n }])));
    rows.push([work, inThousands(found[1].rate), beside(found[2], found[1]), beside(found[4], found[1])]);
  }
  printTable('Events/s, by processes on one database', ['Work', '1', '2', '4'], rows);
}

export async function measureDistance(bench) {
  const proxy = await startDelayingProxy(bench.url);
  try {
    const hot = { 'textbook, one hot customer': { kind: 'textbook', customers: 1 } };
    const hotBatch = {
      'One hot customer, lock and batch: 32': { kind: 'hookonce', options: { batch: 32 }, customers: 1 },
    };
    const rows = [];
    for (const specs of [WORKS, { ...hot, ...hotBatch }]) {
      const found = Object.entries(await contest({ ...bench, url: proxy.url }, specs));
      for (const [work, one] of found)
        rows.push([work, beside(one, found[0][1]), one.p50.toFixed(0), one.p99.toFixed(0)]);
    }
    const roundTripMs = quantile(await proxy.roundTrips(), 0.5);
    printTable(`A database ${roundTripMs.toFixed(1)} ms away`, ['Work', 'Events/s', 'p50 ms', 'p99 ms'], rows);
  } finally {
    proxy.close();
  }
}

export async function measureStorage(bench) {
  const { db, events, types } = bench;
  const count = Math.ceil(events / 50);
  const rows = [];
  for (const type of types) {
    const side = await startSide({ ...bench, type }, { kind: 'hookonce' });
    const { schema } = side;
    const hooks = consumerOn(db, schema);
    const bytesAfter = async (vacuum) => {
      await db.query(`${vacuum} ${schema}.events, ${schema}.messages`);
      const size = (table) => `pg_total_relation_size('${schema}.${table}') / ${count} AS ${table}`;
      const [bytes] = (await db.query(`SELECT ${size('events')}, ${size('messages')}`)).rows;
      return `${inThousands(bytes.events)} + ${inThousands(bytes.messages)}`;
    };
    try {
      await side.round(count);
      await side.check();
      await db.query(`UPDATE ${schema}.messages SET due_at = now()`);
      await db.query(`VACUUM FULL ${schema}.messages`);
      await hooks.drain();
      const whole = await bytesAfter('VACUUM');
      await hooks.prune({ payloadMs: 0 });
      rows.push([type, whole, await bytesAfter('VACUUM'), await bytesAfter('VACUUM FULL')]);
    } finally {
      await side.stop();
    }
  }
  const head = ['Event', 'With its payload', 'Pruned', 'Pruned and packed'];
  printTable(`Bytes for each event + its message, indexes included, over ${inThousands(count)} events`, head, rows);
}

const ROUNDS_IN_A_TENTH = 10;

export async function measureMemory(bench) {
  const side = await startSide(bench, { kind: 'hookonce' });
  const count = Math.ceil(bench.events / 10 / ROUNDS_IN_A_TENTH);
  const rows = [];
  try {
    for (let round = 1; round <= 10 * ROUNDS_IN_A_TENTH; round++) {
      await side.round(count);
      if (round % ROUNDS_IN_A_TENTH > 0) continue;
      const { rss, peakRss } = await side.memory();
      rows.push([round * count, rss / 1e6, peakRss / 1e6].map(inThousands));
      console.error(`${rows.at(-1)[0]} events…`);
    }
    await side.check();
  } finally {
    await side.stop();
  }
  printTable("A receiver's resident memory", ['Events', 'MB', 'Peak so far, MB'], rows);
}
