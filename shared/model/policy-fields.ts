import * as z from 'zod';
import { messageOf } from './errors.ts';
import { GANGS } from './policy-defaults.ts';
import { parseSelector } from './selector.ts';

export const count = z.int().min(0);

export const shortName = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/, 'expected lower-case letters, digits and inner dashes');

const COUNT_OR_PERCENT = 'expected a whole number, or a percentage up to 100 such as "25%"';
export const countOrPercent = z.union([count, z.string().regex(/^(100|\d{1,2})%$/, COUNT_OR_PERCENT)], {
  error: COUNT_OR_PERCENT,
});

/** A count as given; a percentage of `total`, rounded up. */
export function resolveCount(limit: number | string, total: number): number {
  return typeof limit === 'number' ? limit : Math.ceil((Number.parseInt(limit, 10) * total) / 100);
}

export function namedList<T extends z.ZodType<{ name: string }>>(entry: T) {
  return z.array(entry).superRefine((entries, context) => {
    const repeat = entries.findIndex(({ name }, i) => entries.findIndex((other) => other.name === name) < i);
    if (repeat < 0) return;
    context.addIssue({ code: 'custom', path: [repeat, 'name'], message: `"${entries[repeat]?.name}" is used twice` });
  });
}

export const selector = z.string().superRefine((text, context) => {
  try {
    parseSelector(text);
  } catch (error) {
    context.addIssue({ code: 'custom', message: messageOf(error) });
  }
});

export const someSelector = selector.refine((text) => text.trim() !== '', 'an empty selector would match everything');

export const gangPolicy = z
  .union(
    [
      z.literal('off'),
      // YAML 1.1 reads a bare off as false.
      z.literal(false).transform(() => 'off' as const),
      z.strictObject({
        maxNodes: count.min(1).optional().describe('How many nodes one batch may have, even beyond the budget.'),
      }),
    ],
    { error: 'expected off, {} or a block with maxNodes' },
  )
  .default(GANGS)
  .describe('The nodes of a gang go together. With off, they go node by node.');

export type GangPolicy = z.output<typeof gangPolicy>;
