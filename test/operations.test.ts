import { requests } from '@rookery/harness';
import { Code, Op, traitsOf } from '@rookery/protocol';
import { SimCluster } from '@rookery/sim';
import { expect, test } from 'vitest';

const ROWS = Object.entries(Op).flatMap(([name, opcode]) => {
  const traits = traitsOf(opcode);
  return traits === undefined ? [] : [{ name, opcode, ...traits }];
});

/** Zeros read as empty strings, empty lists and the number 0, so every request can be decoded from them. */
const ofZeros = (opcode: number) =>
  requests.raw(
    opcode,
    (writer) => writer.raw(Buffer.alloc(64)),
    () => undefined,
  );

function send(opcode: number) {
  const audited: string[] = [];
  const audit = ({ operation }: { operation?: string }) => void audited.push(operation!);
  const cluster = SimCluster.start({ voters: 1, audit });
  const client = cluster.connect(cluster.leader());
  const { lastZxid } = cluster.ledger;
  audited.length = 0;
  const { code } = client.ask(ofZeros(opcode));
  return { code, audited, madeTxn: cluster.ledger.lastZxid > lastZxid };
}

test.each(ROWS.filter(({ name }) => name !== 'Check'))(
  '$name has a handler on the route that its row gives',
  ({ opcode, route }) => {
    const { code, madeTxn } = send(opcode);
    expect(code).not.toBe(Code.Unimplemented);
    expect(madeTxn).toBe(route === 'leader');
  },
);

test.each(ROWS.filter(({ route, audit }) => route === 'leader' && audit))(
  '$name is audited as $audit',
  ({ opcode, audit }) => {
    expect(send(opcode).audited).toEqual([audit]);
  },
);

test('of the requests that go to the leader, only sync and the two that hold others have no audit name', () => {
  expect(ROWS.filter(({ route, audit }) => route === 'leader' && !audit).map(({ name }) => name)).toEqual([
    'Sync',
    'Multi',
    'Once',
  ]);
});
