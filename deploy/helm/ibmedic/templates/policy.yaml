{{- if and (include "ibmedic.usesApi" .) .Values.admissionPolicy }}
{{- $name := printf "ibmedic-%s" .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ $name }}}
spec:
  failurePolicy: Fail
  matchConstraints:
    # This spares the API server the Lease that every kubelet renews. Nodes are in no namespace, so
    # they always match.
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ list .Release.Namespace "default" | uniq | toJson }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status, configmaps]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [events]}
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [leases]}
  matchConditions:
    - name: ibmedic
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:ibmedic'
  variables:
    - {name: node, expression: "request.userInfo.extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]"}
    - {name: kind, expression: request.kind.kind}
    - {name: now, expression: dyn(object)}
    - {name: was, expression: dyn(oldObject)}
  validations:
    - message: an ibmedic pod may write only about its own node
      reason: Forbidden
      expression: >-
        variables.node != '' &&
        (variables.kind != 'Node' || variables.now.metadata.name == variables.node) &&
        (variables.kind != 'Event' || variables.now.involvedObject.name == variables.node) &&
        (variables.kind != 'Lease' || variables.now.?spec.?holderIdentity.orValue(variables.was.?spec.?holderIdentity.orValue('')) == variables.node)
    - message: an ibmedic pod may change neither labels nor the taints and conditions of others
      reason: Forbidden
      expression: >-
        variables.kind != 'Node' || (
          variables.now.metadata.?labels.orValue({}) == variables.was.metadata.?labels.orValue({}) &&
          variables.now.spec.?taints.orValue([]).filter(each, each.key != 'ibmedic/unhealthy') ==
            variables.was.spec.?taints.orValue([]).filter(each, each.key != 'ibmedic/unhealthy') &&
          variables.now.status.?conditions.orValue([]).filter(each, each.type != 'InfiniBandHealthy') ==
            variables.was.status.?conditions.orValue([]).filter(each, each.type != 'InfiniBandHealthy'))
    - message: only an operator may pause the fleet, or end a pause
      reason: Forbidden
      expression: >-
        variables.kind != 'ConfigMap' || variables.now.?data.?paused.orValue('') == variables.was.?data.?paused.orValue('')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: {{ $name }}}
spec: {policyName: {{ $name }}, validationActions: [Deny]}
{{- end }}
