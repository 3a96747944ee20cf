import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { SignatureV4 } from '@smithy/signature-v4';
import { CLIENT_LIMITS } from './client-limits.ts';

/** Any client's settings hold the SDK's chain of credentials, and its hash. This one makes no call. */
let client: SecretsManagerClient | undefined;

/** The headers that sign a GET for Amazon Managed Service for Prometheus. */
export async function signedHeaders(url: URL, region: string): Promise<Record<string, string>> {
  client ??= new SecretsManagerClient({ ...CLIENT_LIMITS, region });
  const { credentials, sha256 } = client.config;
  const { headers } = await new SignatureV4({ credentials, sha256, region, service: 'aps' }).sign({
    method: 'GET',
    protocol: url.protocol,
    hostname: url.hostname,
    path: url.pathname,
    query: Object.fromEntries(url.searchParams),
    headers: { host: url.host },
  });
  return headers;
}
