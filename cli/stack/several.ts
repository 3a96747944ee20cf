// One reading of each of several Drovers, as one view.
import { messageOf } from '../../shared/model/errors.ts';
import { paint, paragraphs } from '../output/terminal.ts';
import { DEFAULT_STATE, type StackOptions } from './options.ts';

/** What a command prints: `data` for programs, or what `describe` gives. */
export interface Reading {
  data: object;
  describe(): string;
  /** Some Drover could not be reached. */
  partial?: boolean;
}

export const nameOf = ({ state, stage, region, context, kubeconfig }: StackOptions) =>
  stage === undefined ? (state ?? context ?? kubeconfig ?? DEFAULT_STATE) : `${stage}${region ? ` in ${region}` : ''}`;

/** One target gives its own reading, or throws. Several are read at once, and each that fails is shown as such. */
export async function readEach(
  targets: StackOptions[],
  read: (target: StackOptions) => Promise<Reading>,
): Promise<Reading> {
  if (targets.length === 1 && targets[0]) return read(targets[0]);
  const all = await Promise.all(
    targets.map(async (target) => {
      const reading = await read(target).catch((error): Reading => {
        const why = messageOf(error);
        return {
          data: { error: why },
          describe: () => paint('red', `cannot be reached: ${why}`),
          partial: true,
        };
      });
      return { target, ...reading };
    }),
  );
  return {
    data: { clusters: all.map(({ target, data }) => ({ name: nameOf(target), ...target, ...data })) },
    describe: () =>
      paragraphs(all.map(({ target, describe }) => `${paint('bold', `== ${nameOf(target)} ==`)}\n${describe()}`)),
    partial: all.some(({ partial }) => partial),
  };
}
