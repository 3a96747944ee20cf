import { someOf } from '../../shared/model/text.ts';

export interface Finding {
  check: string;
  /** `fail`: Drover cannot do its job. `warn`: it can, but not as you may expect. */
  level: 'ok' | 'info' | 'warn' | 'fail';
  message: string;
  /** What to do about it. */
  remedy?: string;
}

/** Makes the findings of one check, by level. */
export function findingsOf(check: string) {
  const at = (level: Finding['level']) => (message: string, remedy?: string) => ({ check, level, message, remedy });
  /** The problems that are present, or else one finding that says that all is well. */
  const verdict = (problems: (Finding | false | undefined)[], allWell: string): Finding[] =>
    problems.some(Boolean) ? problems.filter((each) => !!each) : [at('ok')(allWell)];
  return { ok: at('ok'), info: at('info'), warn: at('warn'), fail: at('fail'), verdict };
}

export function named(nodes: { name: string }[]): string {
  return someOf(nodes.map(({ name }) => name));
}
