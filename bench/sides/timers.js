// hookonce, with a timer left behind for each event. A timer keeps the async context that it was made in.
import { start as startHookonce } from './hookonce.js';

const DAY_MS = 86_400_000;
const timers = [];
const nothing = () => {};
const leaveTimer = () => void timers.push(setTimeout(nothing, DAY_MS));

/** Without `isInHandler`, the server makes the same timers before hookonce sees the request. */
export async function start({ isInHandler, ...options }) {
  const side = await startHookonce({ ...options, through: 'pool', inHandler: isInHandler ? leaveTimer : undefined });
  return {
    ...side,
    handle(request, response) {
      if (!isInHandler) leaveTimer();
      return side.handle(request, response);
    },
    collect: () => globalThis.gc(),
    clearTimers() {
      for (const timer of timers.splice(0)) clearTimeout(timer);
    },
  };
}
