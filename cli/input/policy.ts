import { DEFAULT_POLICY } from '../../shared/model/default-policy.ts';
import { type Policy, policySchema } from '../../shared/model/policy.ts';
import { fitsInItem } from '../../shared/projection/dynamo-items.ts';
import { readDocument } from './document.ts';

export const storablePolicy = policySchema.refine(
  fitsInItem,
  'the policy is too large to store; compressed, it may take nine tenths of a table item of 400 KB',
);

export async function readPolicy(file: string | undefined): Promise<Policy> {
  return file === undefined ? DEFAULT_POLICY : (await readDocument(file, storablePolicy)).value;
}
