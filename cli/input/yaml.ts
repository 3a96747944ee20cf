import { CORE_SCHEMA, FAILSAFE_SCHEMA, type LoadOptions, loadAll, Type, YAMLException } from 'js-yaml';
import { pasteProblem } from '../../shared/model/pasted-text.ts';
import { LIMITS, TOO_DEEP } from './limits.ts';
import type { Piece } from './source.ts';

function scalar(tag: string, form: RegExp | ((text: string) => boolean), construct: (text: string) => unknown): Type {
  const resolve = (text?: string) => (form instanceof RegExp ? form.test(text ?? '') : form(text ?? ''));
  return new Type(`tag:yaml.org,2002:${tag}`, { kind: 'scalar', resolve, construct });
}

const MERGE = scalar('merge', /^<<$/, String);
/** The parser counts scalars as a level and recurses, so its own limit only has to guard the stack. */
const GUARDS = { maxDepth: LIMITS.depth * 2, maxTotalMergeKeys: LIMITS.aliasedValues };

/**
 * Times stay text. So does a number that would not be spelt the same again, such as `079` or `1.10`: as a label or a
 * taint's value it must keep its spelling, and where a number is needed, YAML 1.1 and 1.2 disagree on `010`.
 */
const DUMP_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar('null', /^(|~|null|Null|NULL)$/, () => null),
    scalar('bool', /^(true|True|TRUE|false|False|FALSE)$/, (text) => /^t/i.test(text)),
    scalar('int', /^(0|-?[1-9]\d*)$/, Number),
    scalar('float', (text) => /^-?\d/.test(text) && String(Number(text)) === text, Number),
    MERGE,
  ],
  explicit: ['timestamp', 'binary'].map((tag) => scalar(tag, /^/, String)),
});

/** How one kind of file is read, and the words in which its errors differ. */
type Dialect = typeof DUMP_YAML;

export const DUMP_YAML = {
  options: { ...GUARDS, schema: DUMP_SCHEMA },
  duplicateAdvice: 'keep only one, or put a line of --- between two objects',
  tooManyAliases: `its YAML aliases expand to more than ${LIMITS.aliasedValues.toLocaleString('en-US')} values`,
};

/** A policy or a scenario is YAML 1.2 with merge keys. If it declares 1.1, `yes` and `off` are booleans. */
export function handWrittenYaml(is11: boolean): Dialect {
  const yesOrNo = scalar('bool', /^(y|n|yes|no|on|off|true|false)$/i, (text) => /^(y|on|t)/i.test(text));
  return {
    options: { ...GUARDS, schema: CORE_SCHEMA.extend({ implicit: is11 ? [MERGE, yesOrNo] : [MERGE] }) },
    duplicateAdvice: 'keep only one',
    tooManyAliases: 'its YAML aliases expand too far',
  };
}

function syntaxProblem({ reason, mark }: YAMLException, text: string, dialect: Dialect): string {
  if (reason.includes('maxDepth')) return TOO_DEEP;
  if (reason.includes('maxTotalMergeKeys')) return dialect.tooManyAliases;
  const [, anchor] = /^unidentified alias "(.*)"$/.exec(reason) ?? [];
  if (anchor) return `no anchor &${anchor} comes before this alias`;
  if (reason === 'duplicated mapping key')
    return `duplicate key "${/[^\n:"']+/.exec(text.slice(mark.position))?.[0].trim()}"; ${dialect.duplicateAdvice}`;
  return `not valid YAML: ${pasteProblem(text, mark?.line) ?? reason.replace(/^unknown tag !<(.*)>$/, 'unresolved tag: $1')}`;
}

/** Gives the documents of a piece. The pieces of one file share a parser, and so the limit on aliases. */
export function yamlParser(dialect: Dialect): (piece: Piece, options?: LoadOptions) => unknown[] {
  let aliasAllowance: number = LIMITS.aliasedValues;
  return ({ text, error }, options) => {
    // Without aliases, a text cannot hold more values than it has characters.
    let ownAllowance = text.length + 1;
    const checkSize = (value: unknown, depth: number): void => {
      if (--ownAllowance < 0 && --aliasAllowance < 0) throw error(0, dialect.tooManyAliases);
      if (typeof value !== 'object' || value === null) return;
      if (depth > LIMITS.depth) throw error(0, TOO_DEEP);
      for (const inner of Object.values(value)) checkSize(inner, depth + 1);
    };
    try {
      const values = loadAll(text, null, { ...dialect.options, ...options });
      checkSize(values, 0);
      return values;
    } catch (cause) {
      if (!(cause instanceof YAMLException)) throw cause;
      const offset = Math.min(cause.mark?.position ?? 0, text.trimEnd().length);
      throw Object.assign(error(offset, syntaxProblem(cause, text, dialect)), { cause });
    }
  };
}

/** The anchor may be in another piece of the same document. */
export const isUnknownAlias = (error: unknown): boolean =>
  error instanceof Error && error.cause instanceof YAMLException && error.cause.reason.startsWith('unidentified alias');
