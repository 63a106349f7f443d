import { ConfigError, type Property } from './sources.js';

/** The variables by which Bitnami's and Confluent's images switch a protection on, and the key that each then sets. */
const SWITCHES = {
  ZOO_ENABLE_AUTH: 'java.security.auth.login.config',
  ZOO_TLS_CLIENT_ENABLE: 'secureClientPort',
  ZOO_TLS_QUORUM_ENABLE: 'sslQuorum',
  ZOOKEEPER_SECURE_CLIENT_PORT: 'secureClientPort',
  ZOOKEEPER_SSL_QUORUM: 'sslQuorum',
  ZOOKEEPER_SESSION_REQUIRE_CLIENT_SASL_AUTH: 'sessionRequireClientSASLAuth',
  ZOOKEEPER_ENFORCE_AUTH_ENABLED: 'enforce.auth.enabled',
  ZOOKEEPER_AUDIT_ENABLE: 'audit.enable',
};

const isOn = (value = ''): boolean => !/^(|0|no|false)$/i.test(value.trim());

/** Those images' scripts do not run here, so a protection that only such a variable asks for would be lost. */
export function refuseUnappliedSwitches(env: NodeJS.ProcessEnv, given: ReadonlyMap<string, Property>): void {
  for (const [variable, key] of Object.entries(SWITCHES)) {
    if (!isOn(env[variable]) || isOn(given.get(key)?.value)) continue;
    throw new ConfigError(`${variable}: has no effect on Rookery: set ${key} in zoo.cfg, or unset the variable`);
  }
}
