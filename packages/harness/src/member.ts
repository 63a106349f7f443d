import { appendFileSync } from 'node:fs';
import { LocalMember, type MemberPlan } from '@rookery/local';
import { WireClient, type WireOptions } from './wire-client.js';

/** A member whose files are there before its first start, so that a test can change them. */
export class Member extends LocalMember {
  constructor(plan: MemberPlan) {
    super(plan);
    this.writeFiles();
    appendFileSync(this.logPath, '');
  }

  connect(options?: WireOptions): Promise<WireClient> {
    return WireClient.connect(this.port, { host: this.host, ...options });
  }
}
