import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { afterAll } from 'vitest';
import { ENTRY_POINTS } from '../support/entry-points.ts';
import { copyToPack } from '../support/package-copy.ts';
import { ROOT } from '../support/processes.ts';

/** Outside the checkout, so that an example finds only what it has installed. */
const home = mkdtempSync(join(tmpdir(), 'hookonce-'));
// Two node_modules can take a busy disk most of a minute.
afterAll(() => rm(home, { recursive: true, force: true }), 180_000);

/** Makes the thing at first use, and shares it between tests. */
function shared(make) {
  let made;
  return () => {
    made ??= make();
    return made;
  };
}

async function npm(cwd, ...args) {
  // Vitest's NODE_ENV of "test" is not what a user builds with.
  const { NODE_ENV: _, ...env } = process.env;
  const { stdout } = await promisify(execFile)('npm', args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout.trim();
}

const tarball = shared(async () => {
  const printed = await npm(copyToPack(join(home, 'hookonce')), 'pack', '--silent', '--pack-destination', home);
  return join(home, printed.split('\n').at(-1));
});

/** Copies an example, with the extra files in the folder of its name here, and installs and builds it as its README says. */
async function install(name) {
  const folder = join(home, name);
  const filter = (path) => !['node_modules', '.next', 'dist', 'generated'].includes(basename(path));
  for (const from of ['examples', 'test/examples']) cpSync(join(ROOT, from, name), folder, { recursive: true, filter });
  const flags = ['--ignore-scripts', '--prefer-offline', '--no-audit'];
  await npm(folder, 'ci', ...flags);
  await npm(folder, 'install', '--no-save', ...flags, await tarball());
  await npm(folder, 'run', 'build');
  return folder;
}

export const nestjs = shared(() => install('nestjs'));

export const nextjs = shared(() => {
  const route = join(home, 'nextjs/app/entries');
  const entries = ENTRY_POINTS.map((name) => `'${name}': Object.keys(await import('${name}'))`);
  mkdirSync(route, { recursive: true });
  writeFileSync(join(route, 'route.ts'), `export const GET = async () => Response.json({ ${entries} });`);
  return install('nextjs');
});

export const lambda = shared(async () => {
  const outfile = join(home, 'lambda/index.cjs');
  await build({ entryPoints: [join(ROOT, 'examples/lambda/index.js')], bundle: true, platform: 'node', outfile });
  return join(home, 'lambda');
});
