import { hostname, release } from 'node:os';
import { hex } from '@rookery/protocol';
import { describeMembership } from '@rookery/replica';
import { formatAddress } from '../listen.js';
import { configurationValues, monitorValues, type Observed, versionLine } from './status.js';

type Word = (observed: Observed) => string;

const lines = (...texts: string[]): string => texts.map((text) => `${text}\n`).join('');
const pairs = (values: object, format: (key: string, value: string) => string): string =>
  lines(...Object.entries(values).map(([key, value]) => format(key, String(value))));
const assignment = (key: string, value: string): string => `${key}=${value}`;

function whileServing(word: Word): Word {
  return (observed) =>
    observed.replica.isReady || observed.replica.clients.isReadOnly
      ? word(observed)
      : lines('This ZooKeeper instance is not currently serving requests');
}

function summary(observed: Observed, clientList: string): string {
  const values = monitorValues(observed);
  return (
    lines(`Zookeeper version: ${values.version}`) +
    clientList +
    lines(
      `Latency min/avg/max: ${values.min_latency}/${values.avg_latency}/${values.max_latency}`,
      `Received: ${values.packets_received}`,
      `Sent: ${values.packets_sent}`,
      `Connections: ${values.num_alive_connections}`,
      `Outstanding: ${values.outstanding_requests}`,
      `Zxid: ${hex(observed.replica.state.appliedZxid)}`,
      `Mode: ${values.server_state}`,
      `Node count: ${values.znode_count}`,
    )
  );
}

function clientList({ replica }: Observed): string {
  const clients = [...replica.clients.connections].map(
    ({ socket, inFlight, received, output }) =>
      ` /${formatAddress(socket.address, socket.port)}[1](queued=${inFlight},recved=${received},sent=${output.sent})\n`,
  );
  return `Clients:\n${clients.join('')}\n`;
}

function configuration(observed: Observed): string {
  const members = describeMembership(observed.replica.consensus.membership);
  return pairs(configurationValues(observed), assignment) + (members && `membership: \n${members}`);
}

function environment(observed: Observed): string {
  const values = {
    'zookeeper.version': versionLine(observed),
    'rookery.version': observed.version,
    'host.name': hostname(),
    'node.version': process.versions.node,
    'os.name': process.platform,
    'os.arch': process.arch,
    'os.version': release(),
  };
  return lines('Environment:') + pairs(values, assignment);
}

const WORDS = new Map<string, Word>([
  ['ruok', () => 'imok'],
  ['isro', ({ replica }) => (replica.clients.isReadOnly ? 'ro' : replica.isReady ? 'rw' : 'null')],
  ['srvr', whileServing((observed) => summary(observed, ''))],
  ['stat', whileServing((observed) => summary(observed, clientList(observed)))],
  ['mntr', whileServing((observed) => pairs(monitorValues(observed), (key, value) => `zk_${key}\t${value}`))],
  ['conf', whileServing(configuration)],
  ['envi', environment],
]);

/** Undefined unless `letters` could be a word. Read as a frame's length, any word is past every limit. */
export function answerWord(observed: Observed, letters: string): string | undefined {
  if (!/^[a-z]{4}$/.test(letters)) return undefined;
  const word = WORDS.get(letters);
  if (word === undefined) return lines(`${letters} is not a command that Rookery knows.`);
  const allowed = observed.config.fourLetterWords;
  if (letters === 'srvr' || allowed.includes('*') || allowed.includes(letters)) return word(observed);
  return lines(`${letters} is not executed because it is not in the whitelist.`);
}
