import { inspect } from 'node:util';
import { SUPER_DIGEST_KEY } from '@rookery/local';

const MAX_SIZE = 9;
const KEY = /^[\w.-]+$/;
/** These place a member's files and ports, and name the super user that `expire` acts as. */
const OWN_KEYS = ['dataDir', 'dataLogDir', 'clientPort', 'clientPortAddress', 'dynamicConfigFile', SUPER_DIGEST_KEY];

export interface EnsembleOptions {
  /** How many members, from 1 to 9. Default 1. */
  readonly size?: number | undefined;
  /** More lines of zoo.cfg, for every member. */
  readonly settings?: Readonly<Record<string, string | number | boolean>> | undefined;
}

function requireObject(name: string, value: unknown): void {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    throw new TypeError(`${name} must be an object, not ${inspect(value)}`);
  }
}

/** A value as a properties file spells it. */
function spell(key: string, value: unknown): string {
  if (!KEY.test(key)) throw new TypeError(`${inspect(key)} is not the name of a setting`);
  if (OWN_KEYS.includes(key) || key.startsWith('server.')) throw new TypeError(`the ensemble sets ${key} itself`);
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (typeof value !== 'string') {
    throw new TypeError(`the setting ${key} must be a string, a number or a boolean, not ${inspect(value)}`);
  }
  return value.replace(/[^ -~]|\\/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function readOptions(options: EnsembleOptions): { size: number; settings: Record<string, string> } {
  requireObject('the options', options);
  const { size = 1, settings = {}, ...others } = options;
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) throw new TypeError(`there is no option ${inspect(unknown)}, only size and settings`);
  if (!Number.isInteger(size) || size < 1 || size > MAX_SIZE) {
    throw new RangeError(`size must be a whole number from 1 to ${MAX_SIZE}, not ${inspect(size)}`);
  }
  requireObject('settings', settings);
  const lines = Object.entries(settings).map(([key, value]) => [key, spell(key, value)] as const);
  return { size, settings: Object.fromEntries(lines) };
}
