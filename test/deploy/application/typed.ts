import { type Client, connect, hasCode, type Stat } from 'rookery';
import { type Ensemble, startEnsemble } from 'rookery/testing';

async function main(): Promise<void> {
  await using ensemble: Ensemble = await startEnsemble({ size: 1 });
  const zk: Client = await connect(ensemble.connectString);
  const stat: Stat = (await zk.create('/typed', 'abc')).stat;
  // @ts-expect-error a path is a string
  const refusal: unknown = await zk.get(1).catch((error: unknown) => error);
  // @ts-expect-error a member is an id or 'leader'
  await ensemble.kill('follower').catch(() => {});
  console.log(`${stat.dataLength} ${hasCode(refusal, 'INVALID_ARGUMENT')}`);
  await zk.close();
}

void main();
