import type { ClientSecurity } from '@rookery/replica';
import { readJaas } from './jaas.js';
import { PROVIDER_KEY, SECURITY_SETTINGS, SUPER_USER_KEY } from './security-settings.js';
import type { Refuse, ValuesOf } from './settings.js';
import { ConfigError, type Property, readFlags, refusal } from './sources.js';

type Values = ValuesOf<typeof SECURITY_SETTINGS>;

const BUILT_IN_PROVIDER = /^(org\.apache\.zookeeper\.server\.auth\.(SASL|X509|Digest|IP)AuthenticationProvider)?$/;
const USER_PREFIX = 'user_';

/** Passwords by user. Undefined if there is no JAAS file, or no section for the server in it. */
function readSaslUsers(values: Values, env: NodeJS.ProcessEnv): Map<string, string> | undefined {
  const { jaasFile, jaasSection, saslSuperPassword } = values;
  const modules = jaasFile === undefined ? undefined : readJaas(jaasFile).get(jaasSection);
  if (modules === undefined) return undefined;
  const flags = readFlags(env);
  const users = new Map<string, string>();
  for (const { className, options, line } of modules) {
    const refuse = (reason: string): never => {
      throw new ConfigError(`${jaasFile}:${line}: ${reason}`);
    };
    if (/krb5|kerberos/i.test(className)) {
      refuse('asks for Kerberos, which Rookery does not support: use DigestLoginModule, or TLS certificates');
    }
    // Java puts a system property in place of ${name}.
    const expand = (_: string, name: string): string =>
      flags.find(({ key }) => key === name)?.value ?? refuse('a password holds a ${name} that no -D flag defines');
    for (const [option, password] of options) {
      if (option.startsWith(USER_PREFIX))
        users.set(option.slice(USER_PREFIX.length), password.replace(/\$\{([^}]*)\}/g, expand));
    }
  }
  if (saslSuperPassword !== undefined && users.has('super')) users.set('super', saslSuperPassword);
  return users;
}

function requiredSchemesOf(values: Values, hasSasl: boolean, refuse: Refuse): readonly string[] | undefined {
  if (!values.requiresSasl && !values.enforcesAuth) return undefined;
  const schemes = values.requiresSasl ? ['sasl'] : values.enforcedSchemes;
  const setting = values.requiresSasl ? SECURITY_SETTINGS.requiresSasl : SECURITY_SETTINGS.enforcedSchemes;
  if (schemes === undefined) throw refuse(setting, 'is not set, and enforce.auth.enabled needs it');
  if (schemes.includes('sasl') && !hasSasl) {
    throw refuse(setting, `asks for SASL, and no file in ${SECURITY_SETTINGS.jaasFile.key} gives the server any user`);
  }
  return schemes;
}

export function readClientAuth(
  values: Values,
  given: ReadonlyMap<string, Property>,
  env: NodeJS.ProcessEnv,
  refuse: Refuse,
  warnings: string[],
): ClientSecurity {
  const matching = (pattern: RegExp): Property[] => [...given.values()].filter(({ key }) => pattern.test(key));
  const foreign = matching(PROVIDER_KEY).find(({ value }) => !BUILT_IN_PROVIDER.test(value));
  if (foreign !== undefined) {
    throw refusal(
      foreign,
      "names a Java class that Rookery cannot run: it has ZooKeeper's SASL, X509, Digest and IP providers",
    );
  }
  const saslUsers = readSaslUsers(values, env);
  if (values.jaasFile !== undefined && saslUsers === undefined) {
    warnings.push(`${values.jaasFile}: has no section for the server (sasl.serverconfig), so SASL is off`);
  }
  const superUsers = matching(SUPER_USER_KEY).filter(({ value }) => value !== '');
  return {
    saslUsers,
    keepsFailedSaslClients: values.keepsFailedSaslClients,
    requiredSchemes: requiredSchemesOf(values, Boolean(saslUsers?.size), refuse),
    superIdentities: [
      ...superUsers.map(({ value }) => `sasl:${value}`),
      ...(values.x509SuperUser ? [`x509:${values.x509SuperUser}`] : []),
    ],
  };
}
