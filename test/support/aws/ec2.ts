// EC2's answers, for what moto cannot be made to say.
import { onTestFinished, vi } from 'vitest';
import { useEnvironment } from './environment.ts';
import { serve } from './loopback.ts';

const tag = (name, text) => (text === undefined ? '' : `<${name}>${text}</${name}>`);
const items = (name, list, each) => tag(name, list.map((item) => tag('item', each(item))).join(''));

const event = ({ code, description, notBefore }) =>
  tag('code', code) + tag('description', description) + tag('notBefore', new Date(notBefore).toISOString());

const status = ({ id, state = 'running', events = [] }) =>
  tag('instanceId', id) + tag('instanceState', tag('name', state)) + items('eventsSet', events, event);

export const instanceStatuses = (instances, nextToken?: string) => ({
  body: tag(
    'DescribeInstanceStatusResponse',
    items('instanceStatusSet', instances, status) + tag('nextToken', nextToken),
  ),
});

export const ec2Error = (status, code, message = code) => ({
  status,
  body: tag('Response', tag('Errors', tag('Error', tag('Code', code) + tag('Message', message)))),
});

const KEYS = { AWS_ACCESS_KEY_ID: 'first', AWS_SECRET_ACCESS_KEY: 'secret', AWS_REGION: 'us-east-1' };

/** Gives the requests so far. Each takes the next answer. */
export async function stubAws(answers, environment = KEYS) {
  const requests = [];
  const server = await serve(({ headers }, body) => {
    const [key, , region] = /Credential=([^,]+)/.exec(headers.authorization)[1].split('/');
    requests.push({ key, region, ...Object.fromEntries(new URLSearchParams(body)) });
    return answers.shift() ?? Promise.reject(new Error('lost'));
  });
  onTestFinished(server.close);
  const noOthers = {
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: '/dev/null',
    AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
  };
  for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) vi.stubEnv(name, undefined);
  useEnvironment(server.url, { ...noOthers, ...environment });
  return requests;
}
