import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { matchesLabels, requirementsOf } from '../../../shared/engine/kube/selectors.ts';
import { InputError } from '../../../shared/model/errors.ts';
import { parseSelector } from '../../../shared/model/selector.ts';

const matches = (text, labels) => matchesLabels(parseSelector(text), labels);

describe('a label selector', () => {
  it.each([
    ['', {}, true],
    ['app=driver', { app: 'driver' }, true],
    [' app == driver ', { app: 'other' }, false],
    ['app=', { app: '' }, true],
    ['app=', {}, false],
    ['app!=driver', {}, true],
    ['app in (a, b),!canary', { app: 'b' }, true],
    ['app in (a, b),!canary', { app: 'b', canary: '' }, false],
    ['app notin (a)', { app: 'a' }, false],
    ['in in (in)', { in: 'in' }, true],
    ['constructor', {}, false],
    ['nvidia.com/gpu.count>4', { 'nvidia.com/gpu.count': '10' }, true],
    ['gpus<4', { gpus: '4' }, false],
    ['gpus<4', { gpus: 'few' }, false],
    ['gpus<4', {}, false],
    ['id>9007199254740992', { id: '9007199254740993' }, true],
  ])('%j on %j is %s', (text, labels, expected) => {
    expect(matches(text, labels)).toBe(expected);
  });

  it.each([
    ['app=a,', 'expected a label key, found the end'],
    ['app driver', 'expected =, ==, !=, in, notin, > or < after "app", found "driver"'],
    ['app in a', 'expected "(" and a list of values, found "a"'],
    ['app in (a', 'expected "," or ")", found the end'],
    ['app in (a,,)', 'expected a value after ",,"'],
    ['!app=a', 'expected "," or the end, found "="'],
    ['gpus>many', 'expected a whole number after "gpus>", found "many"'],
    ['Nvidia.com/gpu', 'must be a lower-case DNS name'],
    ['app: driver', '"app:" is not a label key'],
    ['app=a/b', '"a/b" is not a label value'],
  ])('refuses %j', (text, cause) => {
    expect(() => parseSelector(text)).toThrow(cause);
  });

  it('is read from an object, and matches nothing with an unknown operator', () => {
    const selector = { matchLabels: { a: '1' }, matchExpressions: [{ key: 'b', operator: 'Exists' }] };
    expect(requirementsOf(selector)).toEqual(parseSelector('a=1,b'));
    expect(requirementsOf({ matchLabels: null })).toEqual([]);
    expect(matchesLabels([{ key: 'a', operator: 'Near', values: [] }], { a: '1' })).toBe(false);
  });
});

describe('any label selector', () => {
  const word = fc.stringMatching(/^[a-c]([-_.]?[a-c0-9])?$/);
  const values = fc.uniqueArray(word, { minLength: 1, maxLength: 3 });
  const check = (property) => fc.assert(property, { seed: 1, numRuns: 500 });

  it('reads back as it was written', () => {
    const term = fc.record({ key: word, operator: fc.constantFrom('In', 'NotIn'), values });
    const write = ({ key, operator, values }) => `${key} ${operator.toLowerCase()} (${values})`;
    check(fc.property(fc.array(term), (terms) => void expect(parseSelector(terms.map(write).join())).toEqual(terms)));
  });

  it('matches exactly when its opposite does not', () => {
    check(
      fc.property(word, values, fc.dictionary(word, word), (key, set, labels) => {
        expect(matches(`${key} in (${set})`, labels)).toBe(!matches(`${key} notin (${set})`, labels));
        expect(matches(key, labels)).toBe(!matches(`!${key}`, labels));
      }),
    );
  });

  it('is read or refused with an InputError', () => {
    check(
      fc.property(fc.string({ unit: fc.constantFrom(...'ab1 !=<>(),/é', ' in ') }), (text) => {
        try {
          parseSelector(text);
        } catch (error) {
          expect(error).toBeInstanceOf(InputError);
        }
      }),
    );
  });
});
