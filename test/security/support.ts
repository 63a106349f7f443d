import { requests, type WireClient } from '@rookery/harness';
import { Perm } from '@rookery/protocol';

export const only = (scheme: string, id: string, perms: number = Perm.All) => [{ perms, scheme, id }];

export const codeOf = async (client: WireClient, request: requests.Request) => (await client.send(request)).code;

export const identitiesOf = async (client: WireClient) =>
  (await client.call(requests.whoAmI())).map(({ scheme, user }) => `${scheme}:${user}`);
