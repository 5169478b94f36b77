import { expect, test } from 'vitest';
import { settingChangeIn } from '../../src/sql-text/setting-changes.ts';

test.each([
  ['UPDATE a\nSET b = 1', undefined],
  ['SELECT reset_config(), asset_config FROM a', undefined],
  ["SELECT set_config('a.b', lower($1), false) FROM asset_config", true],
  ['/* a */ SET search_path = a', true],
  ['RESET ROLE', true],
  ["SELECT set_config('a.b', 'c', true)", false],
  ["SELECT set_config('a.b', 'c', $1)", false],
  ['SET LOCAL ROLE a', false],
])('%j makes a setting that outlasts its transaction: %s', (sql, isLasting) => {
  expect(settingChangeIn(sql)?.isLasting).toBe(isLasting);
});
