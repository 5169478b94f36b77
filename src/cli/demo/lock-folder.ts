import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/**
 * Keeps other processes out of `folder`, and returns the way to let them in again. Each process leaves its mark before
 * it looks for others, so two cannot both win. A dead process's mark is cleared.
 */
export function lockFolder(folder: string): () => void {
  const markOf = (pid: number) => join(folder, `${pid}.lock`);
  const unlock = () => rmSync(markOf(process.pid), { force: true });
  mkdirSync(folder, { recursive: true });
  writeFileSync(markOf(process.pid), '');

  const others = readdirSync(folder)
    .filter((name) => /^[1-9]\d*\.lock$/.test(name))
    .map((name) => Number.parseInt(name, 10))
    .filter((pid) => pid !== process.pid);
  for (const pid of others) {
    if (isAlive(pid)) {
      unlock();
      throw new Error(
        `Another demo (process ${pid}) is using ${folder}. Stop it, or run this one from another folder. ` +
          `If that process is no demo, delete ${pid}.lock there.`,
      );
    }
    rmSync(markOf(pid), { force: true });
  }
  return unlock;
}

function isAlive(pid: number): boolean {
  try {
    // Signal 0 only asks whether the process exists.
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
