import { createHash } from 'node:crypto';
import { Ensemble } from '@rookery/harness';
import { onTestFinished } from 'vitest';

export const RECONFIG = {
  reconfigEnabled: true,
  'DigestAuthenticationProvider.superDigest': `super:${createHash('sha1').update('super:secret').digest('base64')}`,
};

/** Lays out `size` members, of which the first three know only each other, and starts those. */
export async function threeOf(size, settings = {}) {
  const ensemble = await Ensemble.create({ size, settings });
  onTestFinished(() => ensemble.stop());
  const lines = ensemble.members.map(({ id, settings }) => `server.${id}=${settings[`server.${id}`]}`);
  for (const member of ensemble.members.slice(0, 3)) {
    for (let id = 4; id <= size; id++) member.settings[`server.${id}`] = undefined;
    member.start();
  }
  await ensemble.waitServing();
  return { ensemble, lines };
}
