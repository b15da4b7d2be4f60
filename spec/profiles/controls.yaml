# The tables of the controls profile. controls.md explains them.

# Each desktop method's schemas, in schemas/controls/. A method without `params` ignores them.
methods:
  controls/models/list: {result: models}
  controls/settings/read: {params: thread_params, result: settings}
  controls/settings/update: {params: settings_params, result: settings}
  controls/approvals/list: {params: thread_params, result: approvals}
  controls/approvals/resolve: {params: resolution_params, result: approvals}
  controls/compaction/start: {params: compaction_params, result: compaction}
  controls/compaction/read: {params: thread_params, result: compaction}
  controls/usage/read: {params: usage_params, result: usage}

# Each setting, and its name in the engine's thread/settings/update.
settings:
  model: model
  reasoningEffort: effort
  serviceTier: serviceTier
  permissionProfileId: permissions
  approvalPolicy: approvalPolicy
  approvalsReviewer: approvalsReviewer

# The settings that the engine's requirements can restrict, and the list that does so.
requirements:
  approvalPolicy: allowedApprovalPolicies
  approvalsReviewer: allowedApprovalsReviewers

# The engine's requests that count as approvals. Those of the second kind hold questions.
approvals: [item/commandExecution/requestApproval, item/fileChange/requestApproval, item/permissions/requestApproval]
questions: item/tool/requestUserInput

# A bridge follows a list of the engine's for this many pages.
most_pages: 20

# The engine may acknowledge an update before it has applied it. A bridge waits this long for the announcement.
announcement_seconds: 2

# The least `usedPercent` of the fullest window for each value of `quota`, highest first.
quota: {exhausted: 100, warning: 85, available: 0}
