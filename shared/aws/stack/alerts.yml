# The function that polls alerts exists only with the parameter alerts. Its role stands beside the others.
Conditions:
  ReadsAlerts: { Fn::Equals: ["alerts=${param:alerts}", alerts=true] }
  HasAlertsSecret: { Fn::Not: [{ Fn::Equals: ["${param:alertsSecret}", ""] }] }
  HasAlertsWorkspace: { Fn::Not: [{ Fn::Equals: ["${param:alertsWorkspace}", ""] }] }
