import { CORE_SCHEMA, load, Type, type YAMLException } from 'js-yaml';
import * as z from 'zod';
import { InputError } from '../model/errors.ts';
import { listOf, mapOf, optional, text } from '../model/objects/fields.ts';
import { formatPath } from '../model/objects/parse.ts';
import { pasteProblem } from '../model/pasted-text.ts';

/** Room for thousands of clusters with their certificates. Far more would exhaust the heap, which cannot be caught. */
export const LIMITS = { bytes: 32 * 2 ** 20, values: 200_000, depth: 100 };

const field = optional(text);
const section = <T extends z.ZodRawShape>(shape: T) => z.preprocess((value) => value ?? {}, z.object(shape));

const cluster = section({
  server: field,
  'certificate-authority': field,
  'certificate-authority-data': field,
  'insecure-skip-tls-verify': optional(z.boolean()),
  'tls-server-name': field,
  'proxy-url': field,
  'disable-compression': optional(z.boolean()),
  extensions: listOf(z.object({ name: field, extension: z.unknown().optional() })),
});

const exec = z.object({
  apiVersion: field,
  command: text,
  args: listOf(text),
  env: listOf(z.object({ name: text, value: text })),
  installHint: field,
  interactiveMode: field,
  provideClusterInfo: optional(z.boolean()),
});

const user = section({
  token: field,
  tokenFile: field,
  'client-certificate': field,
  'client-certificate-data': field,
  'client-key': field,
  'client-key-data': field,
  username: field,
  password: field,
  as: field,
  'as-uid': field,
  'as-groups': listOf(text),
  'as-user-extra': mapOf(listOf(text)),
  'auth-provider': optional(z.looseObject({ name: text })),
  exec: optional(exec),
});

const kubeconfig = section({
  'current-context': field,
  clusters: listOf(z.object({ name: text, cluster })),
  users: listOf(z.object({ name: text, user })),
  contexts: listOf(z.object({ name: text, context: section({ cluster: field, user: field, namespace: field }) })),
});

export type KubeconfigFile = ReturnType<typeof parseKubeconfig>;
export type ClusterEntry = KubeconfigFile['clusters'][number];
export type UserEntry = KubeconfigFile['users'][number];
export type ExecConfig = z.output<typeof exec>;

/** @throws InputError, with the place but none of the text, since any line may hold a credential. */
export function parseKubeconfig(source: string, path: string) {
  const result = kubeconfig.safeParse(parseYaml(source, path));
  if (!result.success) {
    const [issue] = result.error.issues;
    const place = formatPath(issue?.path ?? []) || 'not a kubeconfig';
    throw new InputError(`${path}: ${place}: ${issue?.message.replace(/^Invalid input: /, '')}`);
  }
  const { clusters, users, contexts, 'current-context': currentContext } = result.data;
  // An entry remembers its file, since the paths in it are relative to that.
  const withPath = <T>(entries: T[]) => entries.map((entry) => ({ ...entry, path }));
  return { path, currentContext, contexts, clusters: withPath(clusters), users: withPath(users) };
}

/** As in kubectl, merge keys work and unknown tags are ignored. */
const schema = CORE_SCHEMA.extend({
  implicit: [new Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (text) => text === '<<' })],
  explicit: (['scalar', 'sequence', 'mapping'] as const).map((kind) => new Type('!', { kind, multi: true })),
});

function parseYaml(source: string, path: string): unknown {
  const tooMany = new InputError(`${path}: holds more than ${LIMITS.values.toLocaleString('en-US')} values`);
  const tooDeep = new InputError(`${path}: nested more than ${LIMITS.depth} levels deep`);
  let [parsed, expanded] = [0, 0];
  // The parser opens and closes each key and each value.
  const listener = () => {
    if (++parsed > 8 * LIMITS.values) throw tooMany;
  };
  // Aliases make a short text stand for many values, or for an endless one.
  const measure = (value: unknown, depth: number): void => {
    if (++expanded > LIMITS.values) throw tooMany;
    if (depth > LIMITS.depth) throw tooDeep;
    if (typeof value === 'object') for (const inner of Object.values(value ?? {})) measure(inner, depth + 1);
  };
  try {
    const data = load(source, { schema, json: true, listener });
    measure(data, 0);
    return data;
  } catch (error) {
    if (error instanceof InputError) throw error;
    const { mark, reason } = error as YAMLException;
    if (reason?.includes('maxDepth')) throw tooDeep;
    // The rest of the reason may quote the file.
    const cause = pasteProblem(source, mark?.line) ?? /^[\w ,-]*\w/.exec(reason);
    throw new InputError(`${path}:${(mark?.line ?? 0) + 1}: not valid YAML (${cause})`);
  }
}
