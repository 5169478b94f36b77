import {
  defineContract,
  field,
  model,
  postgres18,
  postgresDriver,
  rel,
  type,
} from '@prisma/orm-postgres/contract-builder';

const int = () => field.column(type.Int());

const Line = model('Line', { fields: { id: int().id(), account: int() } }).sql({ table: 'prisma8_lines' });

const Account = model('Account', {
  fields: { id: int().id(), balance: int() },
  relations: { lines: rel.hasMany(Line, { by: 'account' }) },
}).sql({ table: 'prisma8_accounts' });

export const contract = defineContract({
  requiredCapabilities: [...postgres18, ...postgresDriver],
  models: { Account, Line },
});
