import type { Client, ConnectOptions } from '@rookery/client';
import type { ArgumentsCamelCase, Argv, CommandModule } from 'yargs';
import type { Scope } from '../actions.js';
import { durationMs, wholeNumber } from '../arguments.js';
import { CommandError, ExitCode, UsageError } from '../failure.js';
import { Output } from '../output.js';
import { type SecurityArguments, securityOptions } from './security.js';

const DEFAULT_SERVER = '127.0.0.1:2181';
const DEFAULT_CONNECT_TIMEOUT_MS = 5000;

/** Of an option that is given twice, the last value counts. */
function last(value: string | string[]): string {
  const word: unknown = Array.isArray(value) ? value.at(-1) : value;
  // yargs reads `--no-NAME` as false, whatever the option's type.
  if (word === false) throw new UsageError('an option that takes a value has no --no- form');
  return word as string;
}

export const text = (describe: string) => ({ type: 'string', requiresArg: true, coerce: last, describe }) as const;
/** `nargs` stops it from swallowing data that reads `true` or `false`. */
export const flag = (describe: string) => ({ type: 'boolean', nargs: 0, describe }) as const;
export const integer = (name: string, describe: string) => ({
  ...text(describe),
  coerce: (value: string | string[]) => wholeNumber(name, last(value)),
});
export const count = (name: string, describe: string) => ({
  ...text(describe),
  coerce(value: string | string[]) {
    const number = wholeNumber(name, last(value));
    if (number < 0) throw new UsageError(`${name} must not be negative`);
    return number;
  },
});
export const duration = (name: string, describe: string) => ({
  ...text(describe),
  coerce: (value: string | string[]) => durationMs(name, last(value)),
});
export const PATH = { type: 'string', demandOption: true, describe: "The node's path" } as const;
export const PATH_OR_ROOT = { ...PATH, demandOption: false, default: '/' } as const;

const CONNECTION_OPTIONS = {
  server: {
    ...text('Members, as host:port,host:port/chroot'),
    defaultDescription: `$ROOKERY_SERVER or ${DEFAULT_SERVER}`,
  },
  auth: {
    ...text('Credentials, such as digest:user:password or sasl:user:password'),
    defaultDescription: '$ROOKERY_AUTH',
  },
  tls: flag('Connect over TLS, as any --tls-* option also does'),
  'tls-ca': { ...text('The authorities to trust, as a PEM file'), defaultDescription: '$ROOKERY_TLS_CA' },
  'tls-cert': { ...text('The certificate to show, as a PEM file'), defaultDescription: '$ROOKERY_TLS_CERT' },
  'tls-key': { ...text('Its private key, if that is in another file'), defaultDescription: '$ROOKERY_TLS_KEY' },
  'connect-timeout': {
    ...integer('--connect-timeout', 'How long to try to connect, in ms'),
    defaultDescription: String(DEFAULT_CONNECT_TIMEOUT_MS),
  },
  'session-timeout': { ...integer('--session-timeout', 'The session timeout, in ms'), defaultDescription: '10000' },
  json: flag('Print JSON, one value a line'),
} as const;

export interface CommonArguments extends SecurityArguments {
  server: string | undefined;
  'connect-timeout': number | undefined;
  'session-timeout': number | undefined;
  json: boolean | undefined;
}

/** One run of a data command. Every client that it opens is closed when the command ends. */
export class Invocation {
  readonly server: string;
  readonly connectTimeoutMs: number;
  readonly out: Output;
  /** The words after `--`. */
  readonly rest: readonly string[];
  readonly #options: ConnectOptions;
  readonly #clients: Client[] = [];
  readonly #stop = new AbortController();

  constructor(args: CommonArguments & { '--'?: unknown[] }) {
    this.server = args.server ?? (process.env.ROOKERY_SERVER || DEFAULT_SERVER);
    this.connectTimeoutMs = args['connect-timeout'] ?? DEFAULT_CONNECT_TIMEOUT_MS;
    this.out = new Output(args.json ?? false);
    this.rest = (args['--'] ?? []).map(String);
    this.#options = {
      connectTimeoutMs: this.connectTimeoutMs,
      sessionTimeoutMs: args['session-timeout'],
      ...securityOptions(args),
    };
    process.stdout.on('error', (error: NodeJS.ErrnoException) => {
      // A reader that closes the pipe early, as `head` does, is not an error.
      this.#stop.abort(error.code === 'EPIPE' ? undefined : error);
    });
  }

  get tls(): ConnectOptions['tls'] {
    return this.#options.tls;
  }

  async connect(options?: ConnectOptions, server = this.server): Promise<Scope> {
    const { connect } = await import('@rookery/client');
    const zk = await connect(server, { ...this.#options, ...options });
    this.#clients.push(zk);
    return { zk, out: this.out };
  }

  /** Whether stdout has closed, so that there is no use in going on. */
  get isStopped(): boolean {
    return this.#stop.signal.aborted;
  }

  /** For a command that runs until it is stopped: aborts on SIGINT or SIGTERM, or when stdout is closed. */
  untilStopped(): AbortSignal {
    for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => this.#stop.abort());
    return this.#stop.signal;
  }

  async finish(): Promise<void> {
    await Promise.all(this.#clients.map((zk) => zk.close()));
    const failure = this.#stop.signal.reason as NodeJS.ErrnoException | undefined;
    if (failure?.syscall) throw new CommandError(`cannot write the output: ${failure.message}`, ExitCode.Failed);
  }
}

interface DataCommand<Args> {
  readonly command: string;
  readonly aliases?: string[];
  readonly describe: string;
  /** Whether words after `--` mean something. */
  readonly takesRest?: boolean;
  builder(yargs: Argv): Argv<Args>;
  run(args: ArgumentsCamelCase<Args>, invocation: Invocation): Promise<void>;
}

/** A command that talks to an ensemble, with the options that all such commands share. */
export function dataCommand<Args>(definition: DataCommand<Args>): CommandModule<object, Args & CommonArguments> {
  const { command, aliases, describe, takesRest } = definition;
  return {
    command,
    aliases,
    describe,
    builder: (yargs) =>
      definition
        .builder(yargs.version(false))
        .options(CONNECTION_OPTIONS)
        .group(Object.keys(CONNECTION_OPTIONS), 'Common options:') as Argv<Args & CommonArguments>,
    async handler(args) {
      const invocation = new Invocation(args as CommonArguments);
      if (!takesRest && invocation.rest.length > 0) throw new UsageError('this command takes nothing after --');
      try {
        await definition.run(args as ArgumentsCamelCase<Args>, invocation);
      } finally {
        await invocation.finish();
      }
    },
  };
}
