import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { requests, until } from '@rookery/harness';
import { Code, digestProofs, Op, parseDirectives, SASL_REALM, SASL_URI } from '@rookery/protocol';
import { expect, test } from 'vitest';
import { ensembleForTest, folderForTest } from '../support/ensemble.js';
import { codeOf, identitiesOf, only } from './support.js';

const sasl = (token) =>
  requests.raw(
    Op.Sasl,
    (writer) => writer.buffer(Buffer.from(token)),
    (reader) => reader.buffer()?.toString(),
  );

async function respond(client, username, password) {
  const nonce = parseDirectives(Buffer.from(await client.call(sasl('')))).get('nonce');
  const proofs = digestProofs({ username, password, nonce, cnonce: 'c', realm: SASL_REALM, uri: SASL_URI });
  const fixed = `realm="${SASL_REALM}",digest-uri="${SASL_URI}",nc=00000001,cnonce="c"`;
  const response = sasl(`username="${username}",nonce="${nonce}",${fixed},response=${proofs.client}`);
  return { response, expected: `rspauth=${proofs.server}` };
}

async function serverWith(settings) {
  const jaas = join(folderForTest(), 'jaas.conf');
  writeFileSync(jaas, 'Server { Digest required user_ann="hunter2" user_bob="b" user_root="r" user_super="s"; };');
  const jvmFlags = [`-Djava.security.auth.login.config=${jaas}`];
  const member = (await ensembleForTest({ size: 1, settings, jvmFlags })).member(1);
  const logIn = async (username, password) => {
    const client = await member.connect();
    const { response, expected } = await respond(client, username, password);
    const { code, value } = await client.send(response);
    return { client, code, response, isMutual: value === expected };
  };
  return { member, logIn };
}

test('SASL proves a user for sasl ACLs, and a wrong or replayed proof ends the connection', async () => {
  const { member, logIn } = await serverWith({ 'superUser.1': 'root' });
  const ann = await logIn('ann', 'hunter2');
  expect(ann).toMatchObject({ code: Code.Ok, isMutual: true });
  expect(await identitiesOf(ann.client)).toEqual(['ip:127.0.0.1', 'sasl:ann']);
  await ann.client.call(requests.create('/hers', '', { acl: only('auth', '') }));
  await ann.client.call(requests.create('/far', '', { acl: only('ip', '192.0.2.1') }));
  const reads = async ({ client }) => [
    await codeOf(client, requests.getData('/hers')),
    await codeOf(client, requests.getData('/far')),
  ];
  expect(await reads(ann)).toEqual([Code.Ok, Code.NoAuth]);
  expect(await reads(await logIn('bob', 'b'))).toEqual([Code.NoAuth, Code.NoAuth]);
  expect(await reads(await logIn('super', 's'))).toEqual([Code.Ok, Code.NoAuth]);
  expect(await reads(await logIn('root', 'r'))).toEqual([Code.Ok, Code.Ok]);

  for (const { code, client } of [await logIn('ann', 'b'), await logIn('nobody', '')]) {
    expect(code).toBe(Code.AuthFailed);
    await client.closed;
  }
  const replayer = await member.connect();
  await replayer.call(sasl(''));
  expect(await codeOf(replayer, ann.response)).toBe(Code.AuthFailed);
  // Once the process has ended, every line that it logged is in the file.
  await member.kill('SIGTERM');
  expect(member.log()).not.toMatch('hunter2');
});

test('with SASL required, nothing is served before it, whatever else the client proves', async () => {
  const { member, logIn } = await serverWith({ sessionRequireClientSASLAuth: true, allowSaslFailedClients: true });
  const other = await member.connect();
  await other.call(requests.auth('digest', 'ann:hunter2'));
  const refused = other.send(requests.create('/a'));
  await expect(other.send(requests.create('/a'))).rejects.toThrow('closed');
  expect((await refused).code).toBe(Code.SessionClosedRequireSasl);
  expect((await logIn('ann', 'wrong')).code).toBe(Code.SessionClosedRequireSasl);
  expect(await codeOf((await logIn('ann', 'hunter2')).client, requests.create('/a'))).toBe(Code.Ok);
});

test('pings do not keep alive a client that must authenticate and never finishes', async () => {
  const { member } = await serverWith({ sessionRequireClientSASLAuth: true });
  const client = await member.connect({ timeoutMs: 4000 });
  await client.call(sasl(''));
  const refusal = await until('a ping to be refused', async () => (await codeOf(client, requests.ping())) || undefined);
  expect(refusal).toBe(Code.SessionClosedRequireSasl);
});
