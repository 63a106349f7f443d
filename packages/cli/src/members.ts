/** `server.N=host:port:port:role;clientHost:clientPort`, where the client's host may be left out. */
const MEMBER_LINE = /^server\.\d+=(\[[^\]]+\]|[^:]+):[^;\n]*;(?:(.+):)?(\d+)$/gm;
const WILDCARD = /^(0\.0\.0\.0|\[[0:]+\])$/;

/** The `host:port` for clients of each member that has one in /zookeeper/config. */
export function clientAddresses(config: Buffer | null): string[] {
  return [...String(config).matchAll(MEMBER_LINE)].map(
    ([, peerHost, host, port]) => `${host === undefined || WILDCARD.test(host) ? peerHost : host}:${port}`,
  );
}
