import { Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { Account } from './account.js';
import { Billing } from './billing.js';
import { Webhooks } from './webhooks.js';

@Module({
  imports: [
    TypeOrmModule.forRoot({ type: 'postgres', url: process.env.DATABASE_URL, entities: [Account] }),
    TypeOrmModule.forFeature([Account]),
  ],
  providers: [Billing, Webhooks],
})
export class AppModule {}
