import { ConfigError, readText } from './sources.js';

interface Token {
  /** For punctuation, the kind is the character itself. */
  readonly kind: 'word' | 'string' | '{' | '}' | '=' | ';';
  readonly text: string;
  readonly line: number;
}

export interface LoginModule {
  readonly className: string;
  readonly options: ReadonlyMap<string, string>;
  readonly line: number;
}

const CONTROL_FLAG = /^(required|requisite|sufficient|optional)$/i;
const ESCAPES: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

const unescape = (text: string): string =>
  text.replace(/\\([0-3][0-7]{2}|[0-7]{1,2}|.)/g, (_, code: string) =>
    /^[0-7]/.test(code) ? String.fromCharCode(parseInt(code, 8)) : (ESCAPES[code] ?? code),
  );

function tokenize(file: string): Token[] {
  const text = readText(file);
  const next = /\s+|\/\/.*|\/\*[^]*?\*\/|([{}=;])|(["'])((?:(?!\2)[^\\\n]|\\.)*)\2|([\p{L}\d_$*.-]+)/uy;
  const tokens: Token[] = [];
  for (let line = 1; next.lastIndex < text.length;) {
    const [all, mark, , inQuotes, word] = next.exec(text) ?? [];
    if (all === undefined) {
      throw new ConfigError(`${file}:${line}: has a stray character, or a quote or comment that is not closed`);
    }
    if (mark !== undefined) tokens.push({ kind: mark as Token['kind'], text: mark, line });
    if (word !== undefined) tokens.push({ kind: 'word', text: word, line });
    if (inQuotes !== undefined) tokens.push({ kind: 'string', text: unescape(inQuotes), line });
    line += all.split('\n').length - 1;
  }
  return tokens;
}

/** The login modules of each section of a JAAS file. The file holds passwords, so no error message quotes it. */
export function readJaas(file: string): Map<string, LoginModule[]> {
  const tokens = tokenize(file);
  let at = 0;
  const refuse = (expected: string): never => {
    throw new ConfigError(`${file}:${(tokens[at] ?? tokens.at(-1))!.line}: expected ${expected}`);
  };
  const skip = (kind: Token['kind']): boolean => tokens[at]?.kind === kind && ++at > 0;
  const text = (expected: string): string => (skip('word') || skip('string') ? tokens[at - 1]!.text : refuse(expected));

  const readModule = (): LoginModule => {
    const className = text('a login module or }');
    const { line } = tokens[at - 1]!;
    if (!CONTROL_FLAG.test(tokens[at]?.text ?? '')) refuse('required, requisite, sufficient or optional');
    at++;
    const options = new Map<string, string>();
    while (!skip(';')) {
      const name = text('an option or ;');
      options.set(name, skip('=') ? text('a value') : refuse('='));
    }
    return { className, options, line };
  };

  const sections = new Map<string, LoginModule[]>();
  while (at < tokens.length) {
    if (sections.has(tokens[at]!.text)) refuse('a section that has not come before');
    const modules: LoginModule[] = [];
    sections.set(text('the name of a section'), modules);
    if (!skip('{')) refuse('{');
    while (!skip('}')) modules.push(readModule());
    if (!skip(';')) refuse('; after }');
  }
  return sections;
}
