import { InvalidArgumentError } from 'commander';

const SHOWN = 10;

export function wholeNumber(text) {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number.');
}

export const listed = (counts) =>
  Object.entries(counts)
    .map(([name, count]) => `${name} ${count}`)
    .join(', ');

/** Returns whether there are any. */
export function printFindings(byKind) {
  const findings = Object.entries(byKind);
  console.log(`  ledger    ${listed(Object.fromEntries(findings.map(([kind, found]) => [kind, found.length])))}`);
  for (const [kind, found] of findings) for (const one of found.slice(0, SHOWN)) console.log(`    ${kind}: ${one}`);
  return findings.some(([, found]) => found.length > 0);
}
