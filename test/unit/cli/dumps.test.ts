import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { objectsOf } from '../../../cli/input/objects.ts';
import { snapshotOf } from '../../../cli/input/snapshot.ts';
import { decode } from '../../../cli/input/source.ts';
import { InputError } from '../../../shared/model/errors.ts';
import { job, pod, slice, xid } from '../../support/builders.ts';

const json = (value) => `${JSON.stringify(value, null, 4)}\n`;
const yaml = (value) => stringify(value, { indentSeq: false, aliasDuplicateObjects: false, version: '1.1' });
const list = (items) => ({ apiVersion: 'v1', items, kind: 'List', metadata: { resourceVersion: '' } });
const rawList = ({ apiVersion, kind, ...item }, metadata = {}) => ({
  kind: `${kind}List`,
  apiVersion,
  metadata,
  items: [item],
});
const utf16 = (text) => Buffer.from(text, 'utf16le');

const objectsIn = (content) => objectsOf([decode('dump', Buffer.from(content))]);
const read = (content) => objectsIn(content).map(({ raw }) => raw);

function refusal(content) {
  try {
    snapshotOf(objectsIn(content));
  } catch (error) {
    if (error instanceof InputError) return error.message;
    throw error;
  }
  return undefined;
}

const LAYOUTS = {
  'a JSON List': (objects) => json(list(objects)),
  'a JSON List on one line': (objects) => JSON.stringify(list(objects)),
  'a YAML List': (objects) => yaml(list(objects)),
  'a YAML List with indented items': (objects) => stringify(list(objects), { aliasDuplicateObjects: false }),
  'YAML in flow style': (objects) => `---\n${stringify(list(objects), { collectionStyle: 'flow' })}`,
  'a bare JSON array': json,
  'a bare YAML sequence': yaml,
  'raw API lists': (objects) => objects.map((each) => json(rawList(each))).join(''),
  'Lists within a List': (objects) => json(list(objects.map((each) => list([each])))),
  'JSON values with nothing between': (objects) => objects.map((each) => JSON.stringify(each)).join(''),
  'YAML documents, some empty': (objects) => `# saved\n---\n${objects.map(yaml).join('---\n\n--- # next\n')}...\n`,
  'YAML Lists appended without ---': (objects) => objects.map((each) => yaml(list([each]))).join(''),
  'YAML objects appended without ---': (objects) => objects.map(yaml).join(''),
  'JSON and YAML by turns': (objects) => objects.map((each, i) => (i % 2 ? yaml : json)(each)).join('---\n'),
  'files joined with their BOMs': (objects) => objects.map((each) => `\ufeff${json(each)}`).join(''),
};

const ENCODINGS = {
  'UTF-8': (text) => text,
  'a BOM': (text) => `\ufeff${text}`,
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  CR: (text) => text.replaceAll('\n', '\r'),
  'UTF-16': (text) => utf16(`\ufeff${text.replaceAll('\n', '\r\n')}`),
  'big-endian UTF-16': (text) => utf16(`\ufeff${text}`).swap16(),
};

const CLUSTER = JSON.parse(JSON.stringify([slice({ taints: [xid()] }), ...job()]));
const POD = 'apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\nspec: {}\n';

describe('a dump is read', () => {
  it.each(Object.entries(LAYOUTS))('as %s, in every encoding', (_, save) => {
    for (const encode of Object.values(ENCODINGS)) expect(read(encode(save(CLUSTER)))).toEqual(CLUSTER);
  });

  it('with characters that straddle the parts in which it is decoded, and with a U+FFFD of its own', () => {
    const data = `${'😀'.repeat(2 ** 22)}\ufffd`;
    for (const text of [`{"kind":"Other","data":"${data}"}`, ` {"kind":"Other","data":"${data}"}`])
      for (const saved of [text, utf16(`\ufeff${text}`)]) expect(read(saved)[0].data === data).toBe(true);
  });

  it('with merge keys, and aliases from one item to another', () => {
    const text = `kind: List
items:
- &first
  kind: Pod
  metadata: &meta { name: a, namespace: ml }
- <<: *first
  metadata: { <<: *meta, name: b }
`;
    expect(read(text)[1]).toEqual({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'b', namespace: 'ml' } });
  });

  it('with the spelling of bare numbers and times kept', () => {
    const [{ data }] = read('kind: Other\ndata: [079, 1.10, 0x1F, 1e3, 2026-01-01T03:00:00Z, 0.5, -3, true, ~]');
    expect(data).toEqual(['079', '1.10', '0x1F', '1e3', '2026-01-01T03:00:00Z', 0.5, -3, true, null]);
  });

  it('with the end of a script that looks like a comment', () => {
    expect(read('items:\n- kind: Other\n  script: |\n    run\n    # done\nkind: List\n')[0].script).toBe(
      'run\n# done\n',
    );
  });

  it('with the items that follow a line of only a tab', () => {
    expect(read('items:\n- kind: A\n\t\n- kind: B\nkind: List\n').map(({ kind }) => kind)).toEqual(['A', 'B']);
  });

  it('from all the pages of a list', () => {
    const pages = [
      rawList(pod({ name: 'a' }), { resourceVersion: '7', continue: 'x' }),
      rawList(pod(), { resourceVersion: '7' }),
    ];
    expect(read(pages.map(json).join(''))).toHaveLength(2);
  });

  it('with a later object in place of an earlier one, across API versions', () => {
    const later = { ...slice({ generation: 2 }), apiVersion: 'resource.k8s.io/v1beta2' };
    expect(snapshotOf(objectsIn(json([slice(), later]))).ResourceSlice).toMatchObject([{ generation: 2 }]);
  });

  it("without taking another group's kind for its namesake", () => {
    const namesake = { apiVersion: 'example.com/v1', kind: 'Pod', metadata: pod().metadata };
    expect(snapshotOf(objectsIn(json([pod(), namesake]))).Pod).toMatchObject([{ nodeName: 'node-1' }]);
  });

  it.each(['', '\n', '---\n', '# nothing\n', 'null', '{}', '[]', json(list([])), yaml(list(null))])(
    'as empty: %j',
    (text) => {
      expect(read(text)).toEqual([]);
    },
  );
});

describe('a dump is refused, with its line and the cause', () => {
  const laughs = Array.from({ length: 12 }, (_, i) => `a${i + 1}: &a${i + 1} [${`*a${i},`.repeat(9)}]`).join('\n');
  const CUT_JSON = 'the JSON ends before it is complete; the file was probably cut short, so save it again';

  it.each([
    ['JSON without a comma', '[\n{"a": 1\n "b": 2}]', 'dump:3: not valid JSON: comma expected at "b"'],
    [
      'JSON without a brace',
      '[\n{"a": 1,\n{"b": 2},\n{"c": 3}\n]\n',
      'dump:3: not valid JSON: property name expected at {',
    ],
    ['JSON without a comma between items', '[{"a": 1}\n{"b": 2}]', 'dump:2: not valid JSON: comma expected at {'],
    ['JSON with a list after its items', '{"items": [{}]\n[{}]}', 'dump:2: not valid JSON: comma expected at ['],
    ['JSON with a last comma', '[\n{"a": 1},\n]', 'dump:3: not valid JSON: value expected'],
    ['JSON cut in an item', '{"items": [\n{"a":\n"b', `dump:3: ${CUT_JSON}`],
    ['JSON cut between items', '{"items": [\n{"a": 1},\n', `dump:2: ${CUT_JSON}`],
    [
      'JSON with a brace too many',
      '{"kind": "A"}\n}',
      'dump:2: not valid JSON: there is more after the end of the value',
    ],
    ['JSON with two lists of items', '{"items": [],\n"items": []}', 'dump:2: duplicate key "items"; keep only one'],
    [
      'YAML with a tab',
      `${POD}---\nkind: A\nb:\n\tc: 1\n`,
      'dump:9: not valid YAML: tab characters must not be used in indentation',
    ],
    [
      'a duplicate key in an item',
      'items:\n- kind: A\n- kind: B\n  kind: C\n',
      'dump:4: duplicate key "kind"; keep only one, or put a line of --- between two objects',
    ],
    [
      'a duplicate key after the items',
      'items:\n- kind: A\n  b: 1\nkind: List\nkind: List\n',
      'dump:5: duplicate key "kind"; keep only one, or put a line of --- between two objects',
    ],
    [
      'YAML cut short',
      'apiVersion: v1\nitems:\n- kind: A\n',
      'dump:1: this list has no "kind: List"; the file was probably cut short, so save it again',
    ],
    [
      'one page of a list',
      'kind: PodList\nitems:\n- spec: {}\nmetadata:\n  continue: abc\n',
      'dump:5: this is one page of a longer list (metadata.continue is set); add the other pages, or save it with kubectl get',
    ],
    [
      'a Status',
      json({ kind: 'Status', status: 'Failure', message: 'pods is forbidden' }),
      'dump:1: this is a reply from the API server, not a list of objects: pods is forbidden',
    ],
    [
      'a Table',
      json({ kind: 'Table', columnDefinitions: [], rows: [] }),
      'dump:1: a Table lacks the fields needed; save it with kubectl get -o yaml or -o json',
    ],
    [
      "kubectl's table",
      'NAMESPACE   NAME    READY\nml          train   1/1\n',
      "dump:1: this is kubectl's table, which lacks the fields needed; save it with kubectl get -o yaml or -o json",
    ],
    [
      "kubectl's error",
      `${json(list([]))}Error from server (Forbidden): no`,
      'dump:9: this is an error from kubectl; save the dump again',
    ],
    [
      'a misspelt kind',
      'apiVersion: resource.k8s.io/v1\nkind: deviceTaintRules',
      'dump:2: unknown kind "deviceTaintRules"; did you mean "DeviceTaintRule"?',
    ],
    [
      'a misspelt group',
      'apiVersion: resources.k8s.io/v1\nkind: ResourceSlice',
      'dump:1: apiVersion: expected resource.k8s.io/VERSION for a ResourceSlice, found "resources.k8s.io/v1"',
    ],
    [
      'a Markdown fence',
      `\`\`\`yaml\n${POD}`,
      'dump:1: not valid YAML: remove the Markdown fence (```) around the content',
    ],
    [
      'a no-break space',
      'kind:\u00a0Pod\nspec: {}',
      'dump:2: not valid YAML: replace the no-break space (U+00A0) near here with a plain one',
    ],
    ['plain text', '\nhello', 'dump:2: expected a Kubernetes object, found "hello"'],
    [
      'an item without a kind',
      'kind: List\nitems:\n- kind: A\n- spec: {}\n',
      'dump:4: not a Kubernetes object, as it has no "kind"',
    ],
    [
      'a DRA kind in the core group',
      'kind: DeviceTaintRule\napiVersion: v1\n',
      'dump:2: apiVersion: expected resource.k8s.io/VERSION for a DeviceTaintRule, found "v1"',
    ],
    ['a pod without a name', 'kind: Pod\nmetadata:\n  uid: a\nspec: {}\n', 'dump:2: Pod: metadata.name is missing'],
    [
      'Latin-1',
      Buffer.from('kind: A\nnote: café\n', 'latin1'),
      'dump:2: is compressed, binary or in another encoding; save it as UTF-8 text',
    ],
    [
      'UTF-16 after UTF-8',
      Buffer.concat([Buffer.from(POD), utf16(POD)]),
      'dump:6: has a zero byte, as in binary data, UTF-32 or UTF-16 without a BOM; save it as UTF-8 text',
    ],
    ['gzip', gzipSync(POD), 'dump:1: is compressed, binary or in another encoding; save it as UTF-8 text'],
    [
      'UTF-16 without a BOM',
      utf16(POD),
      'dump:1: has a zero byte, as in binary data, UTF-32 or UTF-16 without a BOM; save it as UTF-8 text',
    ],
    [
      'UTF-16 that was cut',
      utf16(`\ufeff${POD}`).subarray(0, -1),
      'dump:5: is compressed, binary or in another encoding; save it as UTF-8 text',
    ],
    ['deep JSON', '['.repeat(1e6), 'dump:1: nested more than 100 levels deep'],
    ['deep YAML', `a: ${'['.repeat(1e6)}`, 'dump:1: nested more than 100 levels deep'],
    ['an alias within its anchor', 'a: &a [*a]', 'dump:1: nested more than 100 levels deep'],
    ['an alias bomb', `a0: &a0 x\n${laughs}`, 'dump:1: its YAML aliases expand to more than 5,000,000 values'],
  ])('%s', (_, content, message) => {
    expect(refusal(content)).toBe(message);
  });

  it.each(Object.entries(LAYOUTS))('a field of the wrong type in %s', (_, save) => {
    const text = save([
      ...CLUSTER,
      slice({ node: 'node-2', taints: [xid({ timeAdded: 'yesterday' })] }),
      pod({ name: 'last' }),
    ]);
    const line = text.split('\n').findIndex((each) => each.includes('yesterday')) + 1;
    expect(refusal(text)).toBe(
      `dump:${line}: ResourceSlice node-2-gpus: spec.devices[0].taints[0].timeAdded: expected a time such as 2026-01-01T03:05:00Z`,
    );
  });

  it.each([
    ['JSON', json(list(CLUSTER))],
    ['YAML', yaml(list(CLUSTER))],
  ])("kubectl's %s, wherever among its items it is cut", (_, text) => {
    for (let end = text.indexOf('items'); end < text.lastIndexOf('List') + 3; end++) {
      expect(refusal(text.slice(0, end)), text.slice(0, end)).toMatch(/^dump:\d+: /);
    }
  });
});

describe('for any dump', () => {
  const runs = { seed: 20_260_101, numRuns: 1000 };
  const layout = fc.constantFrom(...Object.values(LAYOUTS));
  const TRAPS = [
    '\n',
    '---',
    '- ',
    '# ',
    'items:',
    'apiVersion: v1',
    '"',
    '\\',
    '{',
    ']',
    ',',
    ' ',
    'é',
    '😀',
    '079',
    'a',
  ];
  const note = fc.string({ unit: fc.constantFrom(...TRAPS) }).map((text) => `a${text}`);

  it('what was saved is what is read', () => {
    fc.assert(
      fc.property(
        fc.array(note, { minLength: 1 }),
        layout,
        fc.constantFrom(...Object.values(ENCODINGS)),
        (notes, save, encode) => {
          const objects = notes.map((text, i) => ({
            apiVersion: 'v1',
            kind: 'Other',
            metadata: { name: `n${i}` },
            text,
          }));
          expect(read(encode(save(objects)))).toEqual(objects);
        },
      ),
      runs,
    );
  });

  const damaged = (save) =>
    fc
      .tuple(save, fc.nat(), fc.nat(12), fc.constantFrom('', '\t', '*a', '&a ', '!', ':', '[', '}', ...TRAPS))
      .map(([save, place, length, inserted]) => {
        const text = save(CLUSTER);
        const at = place % text.length;
        return text.slice(0, at) + inserted + text.slice(at + length);
      });

  it('damage gives objects or a located error, never a crash', () => {
    fc.assert(
      fc.property(damaged(layout), (text) => {
        expect(refusal(text) ?? 'dump:1: read').toMatch(/^dump:[1-9]\d*: /);
      }),
      { ...runs, numRuns: 3000 },
    );
  });

  it('damaged JSON is read only if JSON.parse agrees', () => {
    fc.assert(
      fc.property(damaged(fc.constant(LAYOUTS['a JSON List on one line'])), (text) => {
        fc.pre(text.startsWith('{"') && refusal(text) === undefined);
        expect(read(text)).toEqual(read(json(JSON.parse(text))));
      }),
      { ...runs, numRuns: 300 },
    );
  });
});
