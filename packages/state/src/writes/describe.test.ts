import { Perm, Reader, Writer } from '@rookery/protocol';
import { expect, test } from 'vitest';
import { zk } from '../testing/machine.js';
import { describeWrite } from './describe.js';

test.each([
  ['auth', 'ann:hunter2', ''],
  ['Digest', 'ann:hunter2', ''],
  ['digest', 'hunter2', ''],
  ['digest', 'ann:hunter2', 'ann:x'],
  ['sasl', 'ann', 'ann'],
  ['ip', '::1', '::1'],
])('the ACL entry %s:%s is described with the id "%s"', (scheme, id, shown) => {
  const request = zk.setAcl('/a', [{ perms: Perm.All, scheme, id }]);
  const body = new Writer();
  request.write(body);
  expect(describeWrite(request.op, Reader.of(body.take()))[0].acl).toEqual([{ perms: Perm.All, scheme, id: shown }]);
});
