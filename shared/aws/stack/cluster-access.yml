# How the functions that call the cluster get there. `drover manifests` binds roles to these groups.
Conditions:
  OnEks: { Fn::Equals: ["${param:kubeconfigSecret}", ""] }
  InVpc: { Fn::Not: [{ Fn::Equals: ["${param:subnets}", ""] }] }
  AwsRepairOnEks: { Fn::And: [{ Condition: AwsRepair }, { Condition: OnEks }] }

Resources:
  WatchAccessEntry:
    Type: AWS::EKS::AccessEntry
    Condition: OnEks
    Properties:
      ClusterName: ${param:cluster}
      PrincipalArn: { Fn::GetAtt: [WatchRole, Arn] }
      KubernetesGroups: [drover:watchers]

  EvictAccessEntry:
    Type: AWS::EKS::AccessEntry
    Condition: OnEks
    Properties:
      ClusterName: ${param:cluster}
      PrincipalArn: { Fn::GetAtt: [EvictRole, Arn] }
      KubernetesGroups: [drover:evictors]

  UpgradeNodeAccessEntry:
    Type: AWS::EKS::AccessEntry
    Condition: OnEks
    Properties:
      ClusterName: ${param:cluster}
      PrincipalArn: { Fn::GetAtt: [UpgradeNodeRole, Arn] }
      KubernetesGroups: [drover:upgraders]

  RepairMachineAccessEntry:
    Type: AWS::EKS::AccessEntry
    Condition: AwsRepairOnEks
    Properties:
      ClusterName: ${param:cluster}
      PrincipalArn: { Fn::GetAtt: [RepairMachineRole, Arn] }
      KubernetesGroups: [drover:repairers]

  RecountAccessEntry:
    Type: AWS::EKS::AccessEntry
    Condition: OnEks
    Properties:
      ClusterName: ${param:cluster}
      PrincipalArn: { Fn::GetAtt: [RecountRole, Arn] }
      KubernetesGroups: [drover:recounters]

# The other functions stay outside the VPC, where they need no NAT gateway.
extensions:
  WatchLambdaFunction: &in-vpc
    Properties:
      VpcConfig:
        Fn::If:
          - InVpc
          - SubnetIds: { Fn::Split: [",", "${param:subnets}"] }
            SecurityGroupIds: { Fn::Split: [",", "${param:securityGroups}"] }
          - Ref: AWS::NoValue
  EvictLambdaFunction: *in-vpc
  UpgradeDashnodeLambdaFunction: *in-vpc
  RepairDashmachineLambdaFunction: *in-vpc
  RecountLambdaFunction: *in-vpc
  AlertsLambdaFunction: *in-vpc
