import { execFileSync } from 'node:child_process';
import { basename } from 'node:path';
import { ROOT } from '../../support/processes.ts';

const COMMIT = '72b6c9d7cbd98150405bb10fb9ee3ab71560d8bc';

function git(...args) {
  try {
    return execFileSync('git', args, { cwd: ROOT, encoding: 'utf8', stdio: 'pipe' });
  } catch (cause) {
    const fix = 'Run this in a git clone with its whole history: `git fetch --unshallow`.';
    throw new Error(`Release 0.1 is the commit ${COMMIT}, which git cannot read here. ${fix}`, { cause });
  }
}

export const releasedFile = (path) => git('show', `${COMMIT}:${path}`);

const PAGES = git('ls-tree', '--name-only', COMMIT, 'README.md', 'docs/')
  .split('\n')
  .filter((path) => path.endsWith('.md'))
  .map((path) => [basename(path, '.md'), releasedFile(path)]);

/** The code of each block in that language, also inside a list, by name: `drivers-2` is the second in docs/drivers.md. */
export function blocksIn(language) {
  const fenced = new RegExp(`^ *\`\`\`${language}\\n(.*?)^ *\`\`\``, 'gms');
  return Object.fromEntries(
    PAGES.flatMap(([page, text]) => [...text.matchAll(fenced)].map(([, code], at) => [`${page}-${at + 1}`, code])),
  );
}

/** Each distinct `hookonce` command in the `sh` blocks, from its first argument up to any pipe. */
export function commandLines() {
  const script = Object.values(blocksIn('sh'))
    .join('')
    .replace(/\\\n */g, '');
  return [...new Set([...script.matchAll(/^ *(?:npx )?hookonce ([^|\n]+)/gm)].map(([, line]) => line.trim()))];
}

/** Splits a command line as a shell would, for the quoting that these docs use. */
export const argumentsOf = (line) => line.match(/"[^"]*"|\S+/g).map((word) => word.replace(/^"|"$/g, ''));
