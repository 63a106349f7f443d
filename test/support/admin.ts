import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { claimPorts, Ensemble, type EnsembleOptions, HOST, type Settings } from '@rookery/harness';

export const SUPER_LOGIN = 'super:sécret word';
export const SUPER_DIGEST = `super:${createHash('sha1').update(SUPER_LOGIN).digest('base64')}`;
/** As curl would send it: Node writes a header's characters as Latin-1. */
export const AS_SUPER = { authorization: Buffer.from(`digest ${SUPER_LOGIN}`).toString('latin1') };

/** Options for an ensemble that has a super user, and an admin port for each member. */
export async function withAdmin(size: number, more: Settings = {}): Promise<EnsembleOptions> {
  const firstPort = await claimPorts(size);
  return {
    size,
    settings: (id) => ({
      'admin.enableServer': undefined,
      'admin.serverPort': firstPort + id - 1,
      'DigestAuthenticationProvider.superDigest': SUPER_DIGEST,
      ...more,
    }),
  };
}

type Member = Ensemble['members'][number];

export const adminUrl = (member: Member, path = '/') => `http://${HOST}:${member.settings['admin.serverPort']}${path}`;

/** Unlike fetch, it sends exactly the headers given. */
export async function get(member: Member, path: string, headers = {}, method = 'GET') {
  const port = Number(member.settings['admin.serverPort']);
  const [response] = await once(request({ host: HOST, port, path, headers, method }).end(), 'response');
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

export const command = async (member: Member, name: string, headers = {}) =>
  JSON.parse((await get(member, `/commands/${name}`, headers)).body);

/** Each sample, by its name with its labels. */
export async function metricsOf(member: Member): Promise<Record<string, number>> {
  const samples = (await get(member, '/metrics')).body.matchAll(/^([^#\s]+) (\S+)$/gm);
  return Object.fromEntries([...samples].map(([, name, value]) => [name, Number(value)]));
}
