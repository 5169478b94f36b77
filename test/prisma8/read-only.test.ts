import { libraryBackend } from '../drivers/library-suite.ts';
import { readOnlyConformance } from '../drivers/read-only.ts';
import { prisma8 } from './library.ts';

readOnlyConformance({ 'Prisma 8': libraryBackend(prisma8) });
