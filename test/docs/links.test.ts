import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { expect, test } from 'vitest';
import { copyToPack } from '../support/package-copy.ts';
import { ROOT, run, scratchFolder } from '../support/processes.ts';

const read = (file) => readFileSync(join(ROOT, file), 'utf8');
const filesIn = (folder, ending, options) =>
  readdirSync(join(ROOT, folder), options)
    .filter((file) => file.endsWith(ending))
    .map((file) => posix.join(folder, file));

const DOCS = filesIn('docs', '.md');

const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, '')
    .replaceAll(' ', '-');

/** Each `file` is from the root of the repository. */
const linksOf = (page) =>
  [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    page,
    file: path ? posix.join(posix.dirname(page), path) : page,
    anchor,
  }));

function isDead({ file, anchor }) {
  if (!existsSync(join(ROOT, file))) return true;
  return !!anchor && ![...read(file).matchAll(/^#+ (.*)/gm)].some(([, heading]) => anchorOf(heading) === anchor);
}

test('every link between the docs leads to a file, and to a heading of it', () => {
  const examples = readdirSync(join(ROOT, 'examples'))
    .map((name) => `examples/${name}/README.md`)
    .filter((page) => existsSync(join(ROOT, page)));
  const pages = [...filesIn('.', '.md'), ...DOCS, 'examples/README.md', ...examples];
  expect(pages.flatMap(linksOf).filter(isDead)).toEqual([]);
});

test('every link in the tarball leads to a file of the tarball', async () => {
  const { code, output } = await run('npm', ['pack', '--dry-run', '--json', '--silent'], {
    cwd: copyToPack(scratchFolder()),
  });
  expect(code, output).toBe(0);
  const packed = JSON.parse(output)[0].files.map(({ path }) => path);
  expect(packed).toEqual(expect.arrayContaining(['README.md', ...DOCS]));
  const links = packed.filter((file) => file.endsWith('.md')).flatMap(linksOf);
  expect(links.filter(({ file }) => !packed.includes(file))).toEqual([]);
});

test('every page that a comment or a message in the code names is there', () => {
  const links = filesIn('src', '.ts', { recursive: true }).flatMap((page) =>
    [...read(page).matchAll(/\b(docs\/[\w-]+\.md)(?:#([\w-]+))?/g)].map(([, file, anchor]) => ({ page, file, anchor })),
  );
  expect(links.length).toBeGreaterThan(5);
  expect(links.filter(isDead)).toEqual([]);
});

test('the README links to every page', () => {
  expect(linksOf('README.md').map(({ file }) => file)).toEqual(expect.arrayContaining(DOCS));
});
