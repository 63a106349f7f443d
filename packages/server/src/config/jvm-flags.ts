import { ConfigError, type Property, readText } from './input.js';

/** Turns a variable's text into the words that Java gets. */
type Split = (text: string, origin: string) => string[];

/**
 * One of our flags inside quotes that nothing removes. Java would fail to start on it, and skipping it would lose a
 * setting, so it is refused. Quoted flags of other programs are ignored.
 */
const OWN_FLAG_IN_QUOTES = /^["']+-D(zookeeper|jute|znode|readonlymode|rookery|java\.security\.auth)\./;
const ARGUMENT_FILE_ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t', f: '\f' };

/** Start scripts expand a variable unquoted: the shell splits it at white space and gives no other character a meaning. */
const splitAsShell: Split = (text, origin) => {
  const words = text.split(/\s+/);
  if (words.some((word) => OWN_FLAG_IN_QUOTES.test(word))) {
    throw new ConfigError(`${origin}: a -D flag is inside quotes: remove them`);
  }
  return words;
};

/** Java splits its own variables at white space outside quotes, and then drops the quotes. */
const splitAsJava: Split = (text, origin) => {
  const quoted = /"([^"]*)"|'([^']*)'/g;
  if (/["']/.test(text.replace(quoted, ''))) throw new ConfigError(`${origin}: a quote is not closed`);
  return (text.match(/(?:"[^"]*"|'[^']*'|[^\s"'])+/g) ?? []).map((word) => word.replace(quoted, '$1$2'));
};

/** In an `@file`, `#` starts a comment. A quote ends with its line at the latest, and takes backslash escapes. */
function readArgumentFile(file: string): string[] {
  const words = [''];
  const pieces = /(["'])((?:(?!\1)[^\\\n]|\\[^])*)\1?|([^\s"'#]+)|\s+|#.*/g;
  for (const [, , quoted, plain] of readText(file).matchAll(pieces)) {
    const piece =
      plain ??
      quoted?.replace(/\\(?:\n\s*|(.))/g, (_, escaped: string = '') => ARGUMENT_FILE_ESCAPES[escaped] ?? escaped);
    words.push(piece === undefined ? '' : words.pop()! + piece);
  }
  return words;
}

/** Splits text for Java's launcher, which puts the words of a file in place of `@file`. */
const withArgumentFiles =
  (split: Split): Split =>
  (text, origin) =>
    split(text, origin).flatMap((word) => (/^@[^@]/.test(word) ? readArgumentFile(word.slice(1)) : word));

const commandLine = withArgumentFiles(splitAsShell);

/**
 * Every variable that can hold flags, weakest first. Java puts two of its own before the command line and one after it.
 * No start script reads all of the others, so those that other programs also use give way to ZooKeeper's own.
 */
const FLAG_VARIABLES: Readonly<Record<string, Split>> = {
  JAVA_TOOL_OPTIONS: splitAsJava,
  JDK_JAVA_OPTIONS: withArgumentFiles(splitAsJava),
  KAFKA_HEAP_OPTS: commandLine,
  KAFKA_JVM_PERFORMANCE_OPTS: commandLine,
  KAFKA_GC_LOG_OPTS: commandLine,
  KAFKA_JMX_OPTS: commandLine,
  KAFKA_LOG4J_OPTS: commandLine,
  KAFKA_OPTS: commandLine,
  EXTRA_ARGS: commandLine,
  JAVA_OPTS: commandLine,
  SERVER_JVMFLAGS: commandLine,
  JVMFLAGS: commandLine,
  ZOOMAIN: commandLine,
  _JAVA_OPTIONS: splitAsJava,
};

function withOptionsFile(word: string): string[] {
  const file = /^-XX:VMOptionsFile=(.+)/.exec(word)?.[1];
  return file === undefined ? [word] : splitAsJava(readText(file), file);
}

/** The `-D` flags that Java would get, under their full names and weakest first. A key may come more than once. */
export function readAllFlags(env: NodeJS.ProcessEnv): Property[] {
  const flags: Property[] = [];
  // zkServer.sh turns this variable into a flag.
  if (env['ZOO_DATADIR_AUTOCREATE_DISABLE']) {
    flags.push({ key: 'zookeeper.datadir.autocreate', value: 'false', origin: 'ZOO_DATADIR_AUTOCREATE_DISABLE' });
  }
  for (const [origin, split] of Object.entries(FLAG_VARIABLES)) {
    for (const word of split(env[origin] ?? '', origin).flatMap(withOptionsFile)) {
      const [, key, value = ''] = /^-D([^=]+)(?:=(.*))?$/s.exec(word) ?? [];
      if (key !== undefined) flags.push({ key, value, origin });
    }
  }
  return flags;
}
