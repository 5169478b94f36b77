import { libraryBackend } from '../drivers/library-suite.ts';
import { readOnlyConformance } from '../drivers/read-only.ts';
import { prisma, prismaOnPool } from './library.ts';

readOnlyConformance({
  Prisma: libraryBackend(prisma),
  "Prisma on the application's pool": libraryBackend(prismaOnPool),
});
