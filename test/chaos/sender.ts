import { Agent, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { signed } from '../support/stripe.ts';
import { randomOf } from './random.ts';

const IN_FLIGHT = 24;
const TIMEOUT_MS = 5000;

/**
 * Delivers as a provider does: again after anything but a 2xx, and never after one. One try in five is two copies at
 * once. A burst goes to one receiver at first. `mayStart(index)` holds an event back.
 */
export async function deliverAll({ seed, sendings, receivers, mayStart, signal }) {
  const random = randomOf(seed, 'sender');
  const agent = new Agent({ keepAlive: true });
  const replies = {};

  function post({ headers, body }, { port } = random.pick(receivers)) {
    return new Promise((resolve) => {
      request({ host: '127.0.0.1', port, method: 'POST', headers, agent, timeout: TIMEOUT_MS })
        .on('response', (response) => resolve(response.on('error', () => {}).resume().statusCode))
        .on('timeout', function giveUp() {
          this.destroy();
        })
        .on('error', () => resolve('none'))
        .end(body);
    }).then((status) => {
      replies[status] = (replies[status] ?? 0) + 1;
      return status;
    });
  }

  async function deliver(event, receiver) {
    for (let pauseMs = 20; ; pauseMs = Math.min(pauseMs * 2, 500)) {
      const copies = [post(signed(event), receiver), ...(random.chance(0.2) ? [post(signed(event))] : [])];
      if ((await Promise.all(copies)).some((status) => status >= 200 && status < 300)) return;
      signal.throwIfAborted();
      receiver = undefined;
      await sleep(pauseMs);
    }
  }

  let index = 0;
  const unsent = sendings.values();
  const lane = async () => {
    for (const events of unsent) {
      await Promise.all(events.map(() => mayStart(index++)));
      const receiver = random.pick(receivers);
      await Promise.all(events.map((event) => deliver(event, receiver)));
    }
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, lane)).finally(() => agent.destroy());
  return replies;
}
