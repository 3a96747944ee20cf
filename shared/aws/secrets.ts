import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { toUtf8 } from '../model/encoding.ts';
import { messageOf } from '../model/errors.ts';
import { CLIENT_LIMITS } from './client-limits.ts';

export async function readSecret(arn: string): Promise<string> {
  // A secret is served only in its own region.
  const client = new SecretsManagerClient({ ...CLIENT_LIMITS, region: arn.split(':')[3] });
  try {
    const secret = await client.send(new GetSecretValueCommand({ SecretId: arn }));
    return secret.SecretString ?? toUtf8('SecretBinary', secret.SecretBinary ?? new Uint8Array()).toString();
  } catch (error) {
    throw new Error(`cannot read the secret ${arn}: ${messageOf(error)}`, { cause: error });
  }
}
