import { randomOf } from './random.ts';

const COUNTERS = 20;
/** Events are shuffled within a window, so that those about one thing are often in flight together. */
const WINDOW = 40;
/** A handler writes through `tx`, straight on the application's pool, or in a transaction of its own on that pool. */
const WAYS = ['tx', 'pool', 'own'];
const MODES = ['inline', 'deferred'];
/** The handlers' `batch`. A burst is larger, so that it has to be split. */
export const BATCH = 8;
const BURST = 12;

/**
 * The events of one run, and what the ledger must say afterwards. Each event has a `mode`, and names the `effect` that
 * it must have once, which twins share. One in fifty fails at its first attempt, after its writes. Each of `sendings`
 * is one event, or a burst for one handler that has `batch`.
 */
export function storyOf(seed, size) {
  const random = randomOf(seed, 'story');
  const events = [];
  const sendings = [];
  let burstType;
  let bursts = 0;
  const expected = { effects: new Map(), counters: new Map(), subscriptions: new Map() };

  function add(kind, object, created = 1_790_000_000) {
    const id = `evt_${events.length}`;
    const type = burstType ?? `${kind}.${random.pick(MODES)}.${random.pick(['alone', 'batch'])}`;
    const effect = kind === 'latest' ? undefined : (object.effect ?? id);
    const way = random.pick(WAYS);
    events.push({ id, type, created, data: { object: { ...object, effect, way, stumbles: random.chance(0.02) } } });
    if (effect) expected.effects.set(effect, [...(expected.effects.get(effect) ?? []), id]);
    return id;
  }

  const episodes = {
    plain: () => add('plain', {}),
    once() {
      const effect = `in_${events.length}`;
      for (let twin = 0; twin < 2 && events.length < size; twin++) add('once', { effect });
    },
    lock() {
      const counter = `counter_${random.below(COUNTERS)}`;
      add('lock', { counter });
      expected.counters.set(counter, (expected.counters.get(counter) ?? 0) + 1);
    },
    latest() {
      const subscription = `sub_${events.length}`;
      for (let version = 1; version <= 3 && events.length < size; version++) {
        expected.subscriptions.set(subscription, add('latest', { subscription }, 1_790_000_000 + version));
      }
    },
  };

  // In turn, so that even a short run has bursts for every handler.
  const turns = random.shuffled(Object.keys(episodes).flatMap((kind) => MODES.map((mode) => [kind, mode])));
  function burst() {
    const from = events.length;
    const [kind, mode] = turns[bursts++ % turns.length];
    burstType = `${kind}.${mode}.batch`;
    while (events.length < Math.min(from + BURST, size)) episodes[kind]();
    burstType = undefined;
    const shuffled = random.shuffled(events.slice(from));
    // Left to chance, a short run could have no failure inside a batch.
    if (bursts % 3 === 0 && shuffled[3]) shuffled[3].data.object.stumbles = true;
    return shuffled;
  }

  while (events.length < size) {
    const from = events.length;
    while (events.length < Math.min(from + WINDOW, size)) random.pick([episodes.plain, ...Object.values(episodes)])();
    const singles = events.slice(from).map((event) => [event]);
    sendings.push(...random.shuffled([...singles, burst(), burst()].filter(({ length }) => length > 0)));
  }
  return { sendings, expected };
}
