import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { keyFromFields, keysOf, onceKeys } from '../../src/attempt/keys.ts';
import { storableName } from '../../src/store/db/text.ts';
import { createApp } from '../support/app.ts';
import { defaultBackend } from '../support/backends.ts';
import { invoicePaid } from '../support/stripe.ts';
import { anyText, damaged, forAll, textFrom } from './support.ts';

/** Names that share a start, which may reach to where a name is cut. */
const similarNames = fc
  .tuple(
    fc.constantFrom('a', '€', '\ud83d'),
    fc.constantFrom(1, 198, 199, 498, 499, 500, 3000),
    fc.array(anyText, { minLength: 2 }),
  )
  .map(([unit, length, ends]) => [...new Set(ends.map((end) => unit.repeat(length) + end))]);

const countOf = (values) => new Set(values).size;

describe('names and keys', () => {
  test('distinct names stay distinct in the database, and a stored name finds itself', () =>
    forAll(
      similarNames,
      async (names) => {
        const stored = names.map(storableName);
        const rows = await defaultBackend.sql('SELECT unnest($1::text[]) AS name', [stored]);
        expect(rows.map(({ name }) => name)).toEqual(stored);
        expect(countOf(stored)).toBe(names.length);
        expect(stored.map(storableName)).toEqual(stored);
        expect(Math.max(...stored.map((name) => Buffer.byteLength(name)))).toBeLessThanOrEqual(1500);
      },
      { runs: 100 },
    ));

  test('a once key is not the same as any other way to cut its text into parts', () =>
    forAll(fc.array(fc.oneof(textFrom([...'",:\\[]a\0'], 2), anyText).filter(Boolean), { minLength: 2 }), (parts) => {
      const keys = [parts, ...['', ':', ',', '","', '\0'].map((glue) => [parts.join(glue)]), [JSON.stringify(parts)]];
      const names = keys.map((key) => onceKeys('The key', '', key).once);
      const [lock] = keysOf({ lock: () => JSON.stringify(parts) }, '', {}, undefined).locks;
      expect(countOf([...names, lock])).toBe(keys.length + 1);
    }));

  test('keys that differ only at their end stay distinct', () =>
    forAll(
      similarNames,
      (names) => {
        expect(countOf(names.map((name) => onceKeys('The key', '', ['pay', name]).once))).toBe(names.length);
      },
      { runs: 100 },
    ));

  test('a key from fields depends on neither their order nor whether a number is text', () =>
    forAll(
      fc.dictionary(anyText.filter(Boolean), fc.maxSafeInteger(), { minKeys: 1 }),
      (fields) => {
        const respelt = Object.fromEntries(
          Object.entries(fields)
            .map(([name, value]) => [name, String(value)])
            .reverse(),
        );
        expect(keyFromFields('pay', respelt)).toEqual(keyFromFields('pay', fields));
      },
      { runs: 100 },
    ));
});

describe('list cursors', () => {
  test('pages of any size give each event once, whatever its id', async () => {
    const app = await createApp();
    await forAll(
      fc.tuple(similarNames, fc.integer({ min: 1, max: 4 })),
      async ([ids, limit]) => {
        await app.sql(`DELETE FROM ${app.schema}.events`);
        for (const id of ids) await app.deliver(invoicePaid({ id }));
        // With times that tie, the ids decide.
        await app.sql(
          `UPDATE ${app.schema}.events SET received_at = now() + length(id) % 2 * interval '1 microsecond'`,
        );
        const listed = [];
        let cursor;
        do {
          const page = await app.hooks.events.list({ limit, cursor });
          listed.push(...page.items.map(({ id }) => id));
          cursor = page.nextCursor;
        } while (cursor && listed.length <= ids.length);
        expect(listed.sort()).toEqual(ids.map(storableName).sort());
      },
      { runs: 10 },
    );
  });

  test('any cursor gives a page or invalid_option, and never an error from the database', async () => {
    const app = await createApp();
    const aTime = fc.constantFrom(
      '2024-02-29T23:59:59.999999+00:00',
      '9999-12-31T23:00:00-15:59',
      '1000-01-01T00:00:00+15:00',
    );
    const aPart = fc.oneof(
      { weight: 3, arbitrary: anyText },
      fc.jsonValue({ maxDepth: 1 }),
      fc.constant({ length: 1 }),
    );
    const aPosition = fc.tuple(
      fc.oneof(aTime, damaged(aTime, textFrom([...'0123469'], 2)), aPart),
      fc.oneof(
        fc.tuple(aPart, aPart),
        fc.tuple(fc.oneof(fc.uuid(), damaged(fc.uuid(), anyText))),
        fc.array(aPart, { maxLength: 3 }),
      ),
    );
    const encoded = fc.oneof(
      { weight: 4, arbitrary: aPosition.map(([time, key]) => JSON.stringify([time, ...key])) },
      fc.json(),
    );
    await forAll(
      fc.oneof(anyText, { weight: 5, arbitrary: encoded.map((json) => Buffer.from(json).toString('base64url')) }),
      async (cursor) => {
        for (const list of [app.hooks.events, app.hooks.messages]) {
          const outcome = await list.list({ cursor }).then(
            () => 'a page',
            (error) => error.code,
          );
          expect(['a page', 'invalid_option']).toContain(outcome);
        }
      },
    );
  });
});
