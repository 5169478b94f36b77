import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import type { Repository } from 'typeorm';
import { Account } from './account.js';

@Injectable()
export class Billing {
  constructor(@InjectRepository(Account) private readonly accounts: Repository<Account>) {}

  /** Resolves to false if there is no such account. */
  async credit(customerId: string, cents: number) {
    const { affected } = await this.accounts.increment({ customerId }, 'balance', cents);
    return affected === 1;
  }
}
