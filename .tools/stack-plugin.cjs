// Refuses parameters that CloudFormation would take minutes to refuse, or would accept, and builds the functions.
const { execFileSync } = require('node:child_process');
const { join } = require('node:path');

const idList = (prefix) => new RegExp(`^(${prefix}-[0-9a-f]+(,${prefix}-[0-9a-f]+)*)?$`);

const SECRET = [/^(arn:[\w-]+:secretsmanager:[\w-]+:\d{12}:secret:[\w/+=.@-]+-\w{6})?$/, "the secret's full ARN"];

const PARAMETERS = {
  cluster: [/^[0-9A-Za-z][\w.-]{0,99}$/, "the cluster's name, such as gpu-east"],
  kubeconfigSecret: SECRET,
  webhookSecret: SECRET,
  alerts: [/^(true|false)$/, 'true or false'],
  alertsSecret: SECRET,
  alertsWorkspace: [/^(arn:[\w-]+:aps:[\w-]+:\d{12}:workspace\/[\w-]+)?$/, "the workspace's ARN"],
  subnets: [idList('subnet'), 'IDs and commas, such as subnet-0a1,subnet-0b2'],
  securityGroups: [idList('sg'), 'IDs and commas, such as sg-0a1'],
  awsRepair: [/^(true|false)$/, 'true or false'],
  alarmEmail: [/^([^\s@]+@[^\s@]+)?$/, 'an email address'],
  // The framework's own schema knows which numbers are allowed.
  logDays: [/^\d+$/, 'a number of days'],
  watchMemory: [/^\d+$/, 'a number of megabytes'],
};

/** Lambda allows a name 64 characters, and the longest is drover-STAGE-daemonset-generation-changed. */
const STAGE = /^[a-zA-Z0-9-]{1,28}$/;

function problemWith(stage, values, deploying) {
  if (!STAGE.test(stage)) return `the stage "${stage}" must be 1 to 28 letters, digits and hyphens`;
  for (const [name, value] of Object.entries(values)) {
    if (!Object.hasOwn(PARAMETERS, name)) {
      return `unknown parameter "${name}"; there are ${Object.keys(PARAMETERS).join(', ')}`;
    }
    const [pattern, expected] = PARAMETERS[name];
    if (typeof value === 'object' || !pattern.test(value)) {
      // It may be the credential itself.
      const shown = ['webhookSecret', 'alertsSecret'].includes(name) ? 'no ARN' : JSON.stringify(value);
      return `the parameter ${name} is ${shown}; expected ${expected}`;
    }
  }
  if (!values.subnets !== !values.securityGroups) return 'give the parameters subnets and securityGroups together';
  if ((values.alertsSecret || values.alertsWorkspace) && String(values.alerts) !== 'true') {
    return 'the parameters alertsSecret and alertsWorkspace need alerts=true';
  }
  if (deploying && values.cluster === 'unnamed') {
    return 'name the cluster: npm run deploy -- --stage prod --param="cluster=NAME"';
  }
  return undefined;
}

/** The framework gives a function's `condition` to the function alone, and not to its log group, rules or permissions. */
function spreadConditions(serverless) {
  const { naming } = serverless.getProvider('aws');
  const { Resources } = serverless.service.provider.compiledCloudFormationTemplate;
  for (const [name, { condition }] of Object.entries(serverless.service.functions)) {
    if (!condition) continue;
    Resources[naming.getLogGroupLogicalId(name)].Condition = condition;
    for (const resource of Object.values(Resources))
      if (JSON.stringify(resource).includes(`"${naming.getLambdaLogicalId(name)}"`)) resource.Condition = condition;
  }
}

module.exports = class StackPlugin {
  constructor(serverless, options) {
    const bundle = () => {
      execFileSync(process.execPath, [join(__dirname, 'bundle.mjs')], { stdio: 'inherit' });
    };
    // The cluster's name is in the tag's key, where neither the framework nor CloudFormation fills in a variable.
    const ownedBy = ({ address }) => ({ value: { [`aws:ResourceTag/kubernetes.io/cluster/${address}`]: 'owned' } });
    this.configurationVariablesSources = { ownedBy: { resolve: ownedBy } };
    this.hooks = {
      initialize() {
        const stage = serverless.getProvider('aws').getStage();
        const { params } = serverless.configurationInput;
        const given = (options.param ?? []).map((text) => text.split(/=(.*)/s, 2));
        const values = { ...params.default, ...params[stage], ...Object.fromEntries(given) };
        const deploying = serverless.processedInput.commands[0] === 'deploy' && !options.package;
        const problem = problemWith(stage, values, deploying);
        if (problem) throw new serverless.classes.Error(problem);
      },
      'before:package:createDeploymentArtifacts': bundle,
      'before:package:finalize': () => spreadConditions(serverless),
      'before:deploy:function:packageFunction': bundle,
    };
  }
};
