import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './processes.ts';

/** npm packs these whether or not `files` names them. */
const ALWAYS_PACKED = ['README.md', 'LICENSE'];

/**
 * Copies the built package into `folder`, to be packed there. npm 10 runs `prepare` even with --ignore-scripts, and that
 * build would empty dist/ under the tests that run meanwhile.
 */
export function copyToPack(folder) {
  const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  for (const name of [...ALWAYS_PACKED, ...manifest.files])
    cpSync(join(ROOT, name), join(folder, name), { recursive: true });
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
  return folder;
}
