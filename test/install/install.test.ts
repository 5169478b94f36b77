import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { copyToPack } from '../support/package-copy.ts';
import { ROOT, run, scratchFolder } from '../support/processes.ts';

async function succeed(program, args, cwd) {
  const { code, output } = await run(program, args, { cwd });
  expect(code, output).toBe(0);
  return output;
}

async function pack() {
  const folder = scratchFolder();
  // The install from git shows that packing builds.
  await succeed('npm', ['pack', '--pack-destination', folder], copyToPack(scratchFolder()));
  return join(folder, readdirSync(folder)[0]);
}

async function install(...args) {
  const app = scratchFolder();
  writeFileSync(join(app, 'package.json'), '{ "private": true }');
  await succeed('npm', ['install', '--no-audit', '--prefer-offline', ...args], app);
  return app;
}

const demo = (app) => run(join(app, 'node_modules/.bin/hookonce'), ['demo', '--exit'], { cwd: app });

test('publint and attw accept the tarball', async () => {
  const tarball = await pack();
  await succeed('npm', ['exec', '--no', '--', 'publint', 'run', '--strict', tarball]);
  await succeed('npm', ['exec', '--no', '--', 'attw', '--profile', 'esm-only', tarball]);
});

test.each([
  ['a tarball', pack],
  ['a git URL', () => `git+${pathToFileURL(ROOT)}`],
])('installed from %s, it has its docs, loads both ways, and the demo runs', async (_, source) => {
  const app = await install(await source());
  const docs = ['CHANGELOG.md', 'README.md', 'SECURITY.md', 'docs'];
  expect(readdirSync(join(app, 'node_modules/hookonce'))).toEqual(expect.arrayContaining(docs));
  await succeed(process.execPath, ['-e', "require('hookonce').createConsumer.name; import('hookonce/providers')"], app);
  expect(await demo(app)).toMatchObject({ code: 0, output: expect.stringMatching(/balance +25000 +5000/) });
});

test('installed without PGlite, the demo says what to do', async () => {
  const app = await install('--omit=optional', await pack());
  expect(await demo(app)).toMatchObject({ code: 1, output: expect.stringMatching(/PGlite is not installed.*--db/) });
});
