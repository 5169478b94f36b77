import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export function scratchFolder(parent = tmpdir()) {
  const folder = mkdtempSync(join(parent, 'hookonce-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Starts a program, and kills it at the test's end if it is still running. */
export function start(program, args, { env, cwd = ROOT } = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => {
      output += text;
      child.emit('output');
    });
  }
  const ended = once(child, 'close').then(([code]) => ({ code, output }));
  const kill = (signal = 'SIGKILL') => {
    child.kill(signal);
    return ended;
  };
  onTestFinished(() => kill());
  return {
    ended,
    kill,
    output: () => output,
    /** Resolves to the match, once the program has printed one. */
    async printed(pattern) {
      while (!pattern.test(output)) {
        const hasEnded = await Promise.race([once(child, 'output').then(() => false), ended]);
        if (hasEnded && !pattern.test(output)) throw new Error(`It ended without printing ${pattern}:\n${output}`);
      }
      return output.match(pattern);
    },
  };
}

export const run = (...args) => start(...args).ended;

export const node = (args, options) => start(process.execPath, args, options);
