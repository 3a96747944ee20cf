/** The version of every event and message. It rises only with a change that older readers would misread. */
export const FORMAT = 1;

/** The same for stored items. Whatever an earlier release wrote is brought into today's form as it is loaded. */
export const ITEM_FORMAT = 2;

export const isReadable = (format: unknown, latest = FORMAT): boolean =>
  typeof format === 'number' && format >= 1 && format <= latest;
