apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mcpgateways.mcp-operator.dev
spec:
  group: mcp-operator.dev
  names:
    kind: MCPGateway
    plural: mcpgateways
    shortNames:
    - mcpgw
    singular: mcpgateway
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=='MembersReady')].reason
      name: Members
      type: string
    - jsonPath: .status.readyReplicas
      name: Replicas
      type: integer
    - jsonPath: .status.url
      name: URL
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=='MembersReady')].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Many MCPServers behind one stateless Streamable HTTP endpoint.
        properties:
          spec:
            description: Which servers to put behind one endpoint, and who may reach it.
            properties:
              access:
                description: Who may use what, by the prefixed names. Each member's own rules apply as well. Applies without a restart.
                items:
                  description: Grants its tools, resources and prompts to callers that meet all of its conditions.
                  properties:
                    everyone:
                      description: Makes the rule apply to every admitted caller.
                      type: boolean
                    groups:
                      description: The caller must be in one of these groups of the provider.
                      items:
                        type: string
                      nullable: true
                      type: array
                    prompts:
                      description: The prompts granted, in which * stands for any text.
                      items:
                        type: string
                      type: array
                    provider:
                      description: The caller must come from this entry of auth.oidc or this Secret of auth.apiKeys, or with signIn have signed in.
                      nullable: true
                      type: string
                    readOnly:
                      description: Of those tools, grants only the ones that the server marks with readOnlyHint.
                      type: boolean
                    resources:
                      description: The URIs granted, for reading, subscribing and completing, in which * stands for any text.
                      items:
                        type: string
                      type: array
                    scopes:
                      description: The caller must have all of these scopes.
                      items:
                        description: An OAuth scope.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: write one scope in each entry, with no spaces or quotes
                          rule: self.matches(r'^[!#-\[\]-~]+$')
                      maxItems: 16
                      type: array
                    serviceAccounts:
                      description: The caller must be one of these service accounts.
                      items:
                        description: A service account of this namespace by its name, or any as namespace/name, in which * stands for any text.
                        maxLength: 317
                        type: string
                        x-kubernetes-validations:
                        - message: write a name or namespace/name, such as planner, agents/planner or batch/*
                          rule: self.matches('^([-a-z0-9.]+|[-a-z0-9*]+/[-a-z0-9.*]+)$')
                      maxItems: 32
                      nullable: true
                      type: array
                    subjects:
                      description: The caller must be one of these subjects of the provider.
                      items:
                        type: string
                      nullable: true
                      type: array
                    tools:
                      description: The tools granted, in which * stands for any text.
                      items:
                        type: string
                      type: array
                  type: object
                  x-kubernetes-validations:
                  - message: "say whom the rule is for with scopes, provider or serviceAccounts, or else write everyone: true"
                    rule: (has(self.everyone) && self.everyone) != ((has(self.scopes) && size(self.scopes) > 0) || has(self.provider) || has(self.serviceAccounts))
                  - message: "subjects and groups belong to one provider: set provider to signIn, or to the name of an oidc entry or of a Secret in apiKeys"
                    rule: has(self.provider) || !(has(self.groups) || has(self.subjects))
                  - message: "readOnly narrows the rule's tools: for all that are read-only, add tools: ['*']"
                    rule: "!has(self.readOnly) || !self.readOnly || (has(self.tools) && size(self.tools) > 0)"
                maxItems: 128
                nullable: true
                type: array
              allowedOrigins:
                description: Web origins that may call the gateway. A request with any other Origin header gets 403. Applies without a restart.
                items:
                  description: An origin, such as `https://app.example.com`, `https://*.example.com` or `http://localhost:*`.
                  maxLength: 300
                  type: string
                  x-kubernetes-validations:
                  - message: write scheme://host or scheme://host:port with no path or final slash, such as https://app.example.com, https://*.example.com or http://localhost:*
                    rule: self.matches(r'^[A-Za-z][-+.A-Za-z0-9]*://((\*\.)?[-_A-Za-z0-9]+(\.[-_A-Za-z0-9]+)*|\[[0-9A-Fa-f:]+\])(:([0-9]{1,5}|\*))?$')
                maxItems: 256
                type: array
              audit:
                description: What the audit log may hold. Applies without a restart.
                properties:
                  arguments:
                    description: The arguments whose values may be logged, in which * stands for any text. Of the others there is only a keyed digest.
                    items:
                      type: string
                    maxItems: 32
                    type: array
                  forbidTap:
                    description: Refuses kubectl mcp tap, which shows requests and answers whole. A gateway then hides this server's too.
                    type: boolean
                type: object
              auth:
                description: Who may call the gateway, in place of each member's own auth. By default, the service accounts of its namespace. Applies without a restart.
                properties:
                  anonymous:
                    default: false
                    description: Admits everyone who can reach the server, with no authentication.
                    type: boolean
                  apiKeys:
                    description: Secrets in which each entry is a caller's name and its bearer key, of at least 16 characters.
                    items:
                      properties:
                        scopes:
                          description: The scopes that its callers have.
                          items:
                            description: An OAuth scope.
                            maxLength: 256
                            type: string
                            x-kubernetes-validations:
                            - message: write one scope in each entry, with no spaces or quotes
                              rule: self.matches(r'^[!#-\[\]-~]+$')
                          maxItems: 32
                          type: array
                        secretName:
                          description: The Secret's name, which is also the provider's in spec.access.
                          maxLength: 253
                          type: string
                      required:
                      - secretName
                      type: object
                    maxItems: 16
                    nullable: true
                    type: array
                  oidc:
                    description: Authorization servers whose JWT access tokens are accepted. They need spec.access.
                    items:
                      properties:
                        advertisedScopes:
                          description: The scopes that a client is told to ask for at first.
                          items:
                            description: An OAuth scope.
                            maxLength: 256
                            type: string
                            x-kubernetes-validations:
                            - message: write one scope in each entry, with no spaces or quotes
                              rule: self.matches(r'^[!#-\[\]-~]+$')
                          maxItems: 32
                          type: array
                        audiences:
                          description: A token must be for one of these.
                          items:
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-validations:
                          - message: list the audience of this server's tokens, usually its public URL
                            rule: size(self) > 0
                        ca:
                          description: The PEM certificates to trust for the issuer, in place of the public ones.
                          maxLength: 32768
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: paste the certificate itself, in PEM
                            rule: self.contains('-----BEGIN CERTIFICATE-----')
                        claims:
                          description: Which claims to read.
                          properties:
                            groups:
                              default: groups
                              description: "The claim with its groups: a string or a list."
                              type: string
                            scopes:
                              default: scope
                              description: "The claim with its scopes: a list, or a string of them separated by spaces. Empty if the issuer's access tokens have none."
                              type: string
                            subject:
                              default: sub
                              description: The claim that identifies the caller.
                              type: string
                          type: object
                        issuer:
                          description: The issuer's URL, exactly as its tokens have it.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: write an https:// URL; for a private authority, add its certificate in ca
                            rule: self.matches(r'^(https://[^/\s]+|http://(localhost|127\.0\.0\.1)(:[0-9]+)?)(/\S*)?$')
                        jwksUri:
                          description: Where the issuer's keys are, if its discovery document is not to be used.
                          maxLength: 1024
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: write an https:// URL; for a private authority, add its certificate in ca
                            rule: self.matches(r'^(https://[^/\s]+|http://(localhost|127\.0\.0\.1)(:[0-9]+)?)(/\S*)?$')
                        name:
                          description: Names the provider in spec.access and in the audit log.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: write lowercase letters, digits and dashes, such as corp
                            rule: self.matches('^[a-z0-9][-a-z0-9]*$')
                      required:
                      - audiences
                      - issuer
                      - name
                      type: object
                    maxItems: 8
                    nullable: true
                    type: array
                  resource:
                    description: The server's public URL, for OAuth metadata. Defaults to that of expose, or else status.url.
                    maxLength: 1024
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: write the URL that clients use, with no query, such as https://mcp.example.com/mcp
                      rule: self.matches('^https?://[-A-Za-z0-9.:]+(/[-A-Za-z0-9._~%/]*)?$')
                  scopeImplies:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    description: "For each scope, the others that come with it, such as sales.write: [sales.read]."
                    type: object
                  serviceAccounts:
                    description: Service accounts that may call, with a token made for the audience in status.
                    items:
                      description: A service account of this namespace by its name, or any as namespace/name, in which * stands for any text.
                      maxLength: 317
                      type: string
                      x-kubernetes-validations:
                      - message: write a name or namespace/name, such as planner, agents/planner or batch/*
                        rule: self.matches('^([-a-z0-9.]+|[-a-z0-9*]+/[-a-z0-9.*]+)$')
                    maxItems: 256
                    nullable: true
                    type: array
                  signIn:
                    description: Lets people sign in through the installation's sign-in service, with any MCP client. Needs expose or resource.
                    nullable: true
                    properties:
                      advertisedScopes:
                        description: The scopes that a client is told to ask for at first. Defaults to all of scopes.
                        items:
                          description: An OAuth scope.
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: write one scope in each entry, with no spaces or quotes
                            rule: self.matches(r'^[!#-\[\]-~]+$')
                        maxItems: 32
                        type: array
                      groups:
                        description: The groups whose members may sign in. ["*"] is all whom the identity provider admits.
                        items:
                          type: string
                        maxItems: 256
                        type: array
                        x-kubernetes-validations:
                        - message: list the groups that may sign in, or write ['*'] for all whom the identity provider admits
                          rule: size(self) > 0
                      scopes:
                        additionalProperties:
                          items:
                            type: string
                          type: array
                        description: For each scope, the groups that may hold it. Nobody gets any other.
                        maxProperties: 32
                        type: object
                        x-kubernetes-validations:
                        - message: write one scope in each key, with no spaces or quotes
                          rule: self.all(scope, scope.matches(r'^[!#-\[\]-~]{1,256}$'))
                    required:
                    - groups
                    type: object
                type: object
                x-kubernetes-validations:
                - message: "anonymous admits everyone, so other methods would mean nothing: remove it, or them"
                  rule: "!self.anonymous || !(has(self.serviceAccounts) || has(self.apiKeys) || has(self.oidc) || has(self.signIn))"
                - message: give each oidc provider a name that no other, and no Secret in apiKeys, has
                  rule: "!has(self.oidc) || self.oidc.all(a, self.oidc.exists_one(b, a.name == b.name) && (!has(self.apiKeys) || self.apiKeys.all(k, k.secretName != a.name)))"
              autoscaling:
                description: "Lets the number of pods follow the load. It then takes the place of replicas, except that replicas: 0 still stops the gateway."
                nullable: true
                properties:
                  behavior:
                    description: How fast to scale, as on a HorizontalPodAutoscaler. With targetCallsInFlight, only scaleDown.stabilizationWindowSeconds.
                    nullable: true
                    properties:
                      scaleDown:
                        description: scaleDown is scaling policy for scaling Down.
                        properties:
                          policies:
                            description: policies is a list of potential scaling polices which can be used during scaling.
                            items:
                              description: HPAScalingPolicy is a single policy which must hold true for a specified past interval.
                              properties:
                                periodSeconds:
                                  description: periodSeconds specifies the window of time for which the policy should hold true.
                                  format: int32
                                  type: integer
                                type:
                                  description: type is used to specify the scaling policy.
                                  type: string
                                value:
                                  description: value contains the amount of change which is permitted by the policy.
                                  format: int32
                                  type: integer
                              required:
                              - periodSeconds
                              - type
                              - value
                              type: object
                            type: array
                          selectPolicy:
                            description: selectPolicy is used to specify which policy should be used.
                            type: string
                          stabilizationWindowSeconds:
                            description: stabilizationWindowSeconds is the number of seconds for which past recommendations should be...
                            format: int32
                            type: integer
                          tolerance:
                            description: tolerance is the tolerance on the ratio between the current and desired metric value under which no...
                            nullable: true
                            pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                            x-kubernetes-int-or-string: true
                        type: object
                      scaleUp:
                        description: scaleUp is scaling policy for scaling Up.
                        properties:
                          policies:
                            description: policies is a list of potential scaling polices which can be used during scaling.
                            items:
                              description: HPAScalingPolicy is a single policy which must hold true for a specified past interval.
                              properties:
                                periodSeconds:
                                  description: periodSeconds specifies the window of time for which the policy should hold true.
                                  format: int32
                                  type: integer
                                type:
                                  description: type is used to specify the scaling policy.
                                  type: string
                                value:
                                  description: value contains the amount of change which is permitted by the policy.
                                  format: int32
                                  type: integer
                              required:
                              - periodSeconds
                              - type
                              - value
                              type: object
                            type: array
                          selectPolicy:
                            description: selectPolicy is used to specify which policy should be used.
                            type: string
                          stabilizationWindowSeconds:
                            description: stabilizationWindowSeconds is the number of seconds for which past recommendations should be...
                            format: int32
                            type: integer
                          tolerance:
                            description: tolerance is the tolerance on the ratio between the current and desired metric value under which no...
                            nullable: true
                            pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                            x-kubernetes-int-or-string: true
                        type: object
                    type: object
                  maxReplicas:
                    description: The most replicas.
                    format: int32
                    type: integer
                  metrics:
                    description: What to scale on in place of CPU, as on a HorizontalPodAutoscaler.
                    items:
                      description: MetricSpec specifies how to scale based on a single metric (only `type` and one other matching...
                      properties:
                        containerResource:
                          description: containerResource refers to a resource metric (such as those specified in requests and limits)...
                          properties:
                            container:
                              description: container is the name of the container in the pods of the scaling target
                              type: string
                            name:
                              description: name is the name of the resource in question.
                              type: string
                            target:
                              description: target specifies the target value for the given metric
                              properties:
                                averageUtilization:
                                  description: averageUtilization is the target value of the average of the resource metric across all relevant...
                                  format: int32
                                  type: integer
                                averageValue:
                                  description: averageValue is the target value of the average of the metric across all relevant pods (as a...
                                  nullable: true
                                  pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                                  x-kubernetes-int-or-string: true
                                type:
                                  description: type represents whether the metric type is Utilization, Value, or AverageValue
                                  type: string
                                value:
                                  description: value is the target value of the metric (as a quantity).
                                  nullable: true
                                  pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                                  x-kubernetes-int-or-string: true
                              required:
                              - type
                              type: object
                          required:
                          - container
                          - name
                          - target
                          type: object
                        external:
                          description: external refers to a global metric that is not associated with any Kubernetes object.
                          properties:
                            metric:
                              description: metric identifies the target metric by name and selector
                              properties:
                                name:
                                  description: name is the name of the given metric
                                  type: string
                                selector:
                                  description: selector is the string-encoded form of a standard kubernetes label selector for the given metric...
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements.
                                      items:
                                        description: A label selector requirement is a selector that contains values, a key, and an operator that...
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: values is an array of string values.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: matchLabels is a map of {key,value} pairs.
                                      type: object
                                  type: object
                              required:
                              - name
                              type: object
                            target:
                              description: target specifies the target value for the given metric
                              properties:
                                averageUtilization:
                                  description: averageUtilization is the target value of the average of the resource metric across all relevant...
                                  format: int32
                                  type: integer
                                averageValue:
                                  description: averageValue is the target value of the average of the metric across all relevant pods (as a...
                                  nullable: true
                                  pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                                  x-kubernetes-int-or-string: true
                                type:
                                  description: type represents whether the metric type is Utilization, Value, or AverageValue
                                  type: string
                                value:
                                  description: value is the target value of the metric (as a quantity).
                                  nullable: true
                                  pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                                  x-kubernetes-int-or-string: true
                              required:
                              - type
                              type: object
                          required:
                          - metric
                          - target
                          type: object
                        object:
                          description: object refers to a metric describing a single kubernetes object (for example, hits-per-second on an...
                          properties:
                            describedObject:
                              description: describedObject specifies the descriptions of a object,such as kind,name apiVersion
                              properties:
                                apiVersion:
                                  description: apiVersion is the API version of the referent
                                  type: string
                                kind:
                                  description: kind is the kind of the referent; More info:...
                                  type: string
                                name:
                                  description: name is the name of the referent; More info:...
                                  type: string
                              required:
                              - kind
                              - name
                              type: object
                            metric:
                              description: metric identifies the target metric by name and selector
                              properties:
                                name:
                                  description: name is the name of the given metric
                                  type: string
                                selector:
                                  description: selector is the string-encoded form of a standard kubernetes label selector for the given metric...
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements.
                                      items:
                                        description: A label selector requirement is a selector that contains values, a key, and an operator that...
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: values is an array of string values.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: matchLabels is a map of {key,value} pairs.
                                      type: object
                                  type: object
                              required:
                              - name
                              type: object
                            target:
                              description: target specifies the target value for the given metric
                              properties:
                                averageUtilization:
                                  description: averageUtilization is the target value of the average of the resource metric across all relevant...
                                  format: int32
                                  type: integer
                                averageValue:
                                  description: averageValue is the target value of the average of the metric across all relevant pods (as a...
                                  nullable: true
                                  pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                                  x-kubernetes-int-or-string: true
                                type:
                                  description: type represents whether the metric type is Utilization, Value, or AverageValue
                                  type: string
                                value:
                                  description: value is the target value of the metric (as a quantity).
                                  nullable: true
                                  pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                                  x-kubernetes-int-or-string: true
                              required:
                              - type
                              type: object
                          required:
                          - describedObject
                          - metric
                          - target
                          type: object
                        pods:
                          description: pods refers to a metric describing each pod in the current scale target (for example,...
                          properties:
                            metric:
                              description: metric identifies the target metric by name and selector
                              properties:
                                name:
                                  description: name is the name of the given metric
                                  type: string
                                selector:
                                  description: selector is the string-encoded form of a standard kubernetes label selector for the given metric...
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements.
                                      items:
                                        description: A label selector requirement is a selector that contains values, a key, and an operator that...
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: values is an array of string values.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: matchLabels is a map of {key,value} pairs.
                                      type: object
                                  type: object
                              required:
                              - name
                              type: object
                            target:
                              description: target specifies the target value for the given metric
                              properties:
                                averageUtilization:
                                  description: averageUtilization is the target value of the average of the resource metric across all relevant...
                                  format: int32
                                  type: integer
                                averageValue:
                                  description: averageValue is the target value of the average of the metric across all relevant pods (as a...
                                  nullable: true
                                  pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                                  x-kubernetes-int-or-string: true
                                type:
                                  description: type represents whether the metric type is Utilization, Value, or AverageValue
                                  type: string
                                value:
                                  description: value is the target value of the metric (as a quantity).
                                  nullable: true
                                  pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                                  x-kubernetes-int-or-string: true
                              required:
                              - type
                              type: object
                          required:
                          - metric
                          - target
                          type: object
                        resource:
                          description: resource refers to a resource metric (such as those specified in requests and limits) known to...
                          properties:
                            name:
                              description: name is the name of the resource in question.
                              type: string
                            target:
                              description: target specifies the target value for the given metric
                              properties:
                                averageUtilization:
                                  description: averageUtilization is the target value of the average of the resource metric across all relevant...
                                  format: int32
                                  type: integer
                                averageValue:
                                  description: averageValue is the target value of the average of the metric across all relevant pods (as a...
                                  nullable: true
                                  pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                                  x-kubernetes-int-or-string: true
                                type:
                                  description: type represents whether the metric type is Utilization, Value, or AverageValue
                                  type: string
                                value:
                                  description: value is the target value of the metric (as a quantity).
                                  nullable: true
                                  pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                                  x-kubernetes-int-or-string: true
                              required:
                              - type
                              type: object
                          required:
                          - name
                          - target
                          type: object
                        type:
                          description: type is the type of metric source.
                          type: string
                      required:
                      - type
                      type: object
                    type: array
                  minReplicas:
                    default: 1
                    description: The fewest replicas.
                    format: int32
                    type: integer
                  targetCPUPercent:
                    description: The use of CPU to aim for, as a percentage of the server container's request, or of the adapter's if there is no other.
                    format: int32
                    nullable: true
                    type: integer
                    x-kubernetes-validations:
                    - message: write a percentage of 1 or more
                      rule: self >= 1
                  targetCallsInFlight:
                    description: How many calls each replica should have running. It needs no metrics API.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                    x-kubernetes-validations:
                    - message: write a number of calls of 1 or more
                      rule: self >= 1
                required:
                - maxReplicas
                type: object
                x-kubernetes-validations:
                - message: write a minReplicas from 1 to maxReplicas
                  rule: self.minReplicas >= 1 && self.minReplicas <= self.maxReplicas
                - message: give either targetCallsInFlight, such as 8, or targetCPUPercent, such as 70, or metrics
                  rule: "[has(self.targetCallsInFlight), has(self.targetCPUPercent), has(self.metrics) && size(self.metrics) > 0].exists_one(it, it)"
                - message: "with targetCallsInFlight, behavior can have only scaleDown.stabilizationWindowSeconds, from 0 to 3600: remove the rest"
                  rule: "!has(self.targetCallsInFlight) || !has(self.behavior) || (!has(self.behavior.scaleUp) && (!has(self.behavior.scaleDown) || !(has(self.behavior.scaleDown.policies) || has(self.behavior.scaleDown.selectPolicy)) && (!has(self.behavior.scaleDown.stabilizationWindowSeconds) || (self.behavior.scaleDown.stabilizationWindowSeconds >= 0 && self.behavior.scaleDown.stabilizationWindowSeconds <= 3600))))"
              disabled:
                description: "An emergency stop: refuses every request and ends open streams, but keeps the pods."
                type: boolean
              disabledTools:
                description: Tools that nobody may list or call, by their prefixed names. * stands for any text. Applies without a restart.
                items:
                  type: string
                maxItems: 1024
                type: array
              expose:
                description: Routes a public host and path to the gateway.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations of the HTTPRoute or the Ingress.
                    type: object
                  host:
                    description: The public host name.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: write a host name alone, such as mcp.example.com
                      rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                  ingress:
                    description: Makes an Ingress in place of an HTTPRoute.
                    nullable: true
                    properties:
                      className:
                        description: The IngressClass, if not the cluster's default.
                        nullable: true
                        type: string
                      tlsSecretName:
                        description: The Secret with the host's certificate.
                        nullable: true
                        type: string
                      tlsTerminatedElsewhere:
                        default: false
                        description: Says that something in front of the Ingress, such as a cloud's load balancer, has the certificate.
                        type: boolean
                    type: object
                  parentRefs:
                    description: The Gateways to attach an HTTPRoute to.
                    items:
                      properties:
                        name:
                          description: The Gateway's name.
                          type: string
                        namespace:
                          description: The Gateway's namespace, if it is not the server's.
                          nullable: true
                          type: string
                        sectionName:
                          description: The Gateway's listener, which should be one that has TLS.
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 32
                    type: array
                  path:
                    default: /mcp
                    description: The public path. The adapter serves it as well as /mcp, so nothing is rewritten.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: write a path with no final slash, such as /inventory/mcp
                      rule: self.matches('^(/[-A-Za-z0-9_~][-A-Za-z0-9._~]*)+$')
                  timeouts:
                    description: Whether the HTTPRoute turns the Gateway's request timeout off. Set it to false for one that refuses that, as GKE's does.
                    nullable: true
                    type: boolean
                required:
                - host
                type: object
                x-kubernetes-validations:
                - message: give either parentRefs, for an HTTPRoute, or ingress
                  rule: has(self.ingress) != (has(self.parentRefs) && size(self.parentRefs) > 0)
                - message: "tokens must not travel in the clear: set ingress.tlsSecretName, or ingress.tlsTerminatedElsewhere: true"
                  rule: "!has(self.ingress) || has(self.ingress.tlsSecretName) || self.ingress.tlsTerminatedElsewhere"
              inheritedMetadata:
                description: Labels and annotations for the objects that the operator makes. Those of pods are in spec.pod.
                properties:
                  annotations:
                    additionalProperties:
                      description: An annotation's value.
                      maxLength: 2000
                      type: string
                    description: Annotations of each child.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: write each key as a name of up to 63 characters with an optional prefix, such as team or example.com/team
                      rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                  labels:
                    additionalProperties:
                      description: A label's value.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: write letters and digits, with only dashes, dots and underscores between them
                        rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                    description: Labels of each child. The operator's own cannot be replaced.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: write each key as a name of up to 63 characters with an optional prefix, such as team or example.com/team
                      rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
              legacyClients:
                description: Whether clients of the revisions before 2026-07-28 are served. Applies without a restart.
                properties:
                  allow:
                    default: true
                    description: When false, an old client gets an error that names the supported versions.
                    type: boolean
                  until:
                    description: The last day, in UTC, on which old clients are served, such as 2027-06-30.
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: write a day of the calendar as YYYY-MM-DD, such as 2027-06-30
                      rule: self.matches('^[0-9]{4}-[0-9]{2}-[0-9]{2}$') && !format.date().validate(self).hasValue()
                type: object
              limits:
                description: Bounds on each request. Each member's own apply as well. Applies without a restart.
                properties:
                  perReplica:
                    description: Bounds on the load that each replica takes.
                    properties:
                      callerBurst:
                        description: How many requests a caller may send at once. Defaults to callerRequestsPerSecond.
                        format: uint32
                        minimum: 0.0
                        nullable: true
                        type: integer
                        x-kubernetes-validations:
                        - message: write a number from 1 to 1000000
                          rule: self >= 1 && self <= 1000000
                      callerRequestsPerSecond:
                        description: "The most requests a second from one caller. A further one gets 429. Absent: no limit."
                        format: uint32
                        minimum: 0.0
                        nullable: true
                        type: integer
                        x-kubernetes-validations:
                        - message: write a number from 1 to 1000000
                          rule: self >= 1 && self <= 1000000
                      inFlight:
                        default: 1024
                        description: The most calls in flight. A further one gets 503.
                        format: uint32
                        minimum: 0.0
                        type: integer
                        x-kubernetes-validations:
                        - message: write a number from 1 to 1000000
                          rule: self >= 1 && self <= 1000000
                    type: object
                    x-kubernetes-validations:
                    - message: callerBurst needs callerRequestsPerSecond
                      rule: has(self.callerRequestsPerSecond) || !has(self.callerBurst)
                  requestSize:
                    default: 8Mi
                    description: The largest request body. A larger one gets 413.
                    maxLength: 16
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a size from 1 byte to 1Gi as a whole number, such as 512Ki, 8Mi or 10M
                      rule: string(self).matches('^[1-9][0-9]*([KMG]i|[kMG])?$') && !quantity(string(self)).isGreaterThan(quantity('1Gi'))
                  responseSize:
                    default: 64Mi
                    description: The largest single message from the server. A larger one fails its call.
                    maxLength: 16
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a size from 1 byte to 1Gi as a whole number, such as 512Ki, 8Mi or 10M
                      rule: string(self).matches('^[1-9][0-9]*([KMG]i|[kMG])?$') && !quantity(string(self)).isGreaterThan(quantity('1Gi'))
                  timeout:
                    default: 5m
                    description: How long a call may take before it is cancelled. Subscription streams are not calls.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration above zero with its unit, such as 500ms, 30s, 5m or 1h30m
                      rule: self.matches('^([0-9]{1,6}(ms|s|m|h)){1,4}$') && self.matches('[1-9]')
                type: object
              members:
                description: The servers behind it, up to 256 in all. Each must name this gateway in its spec.gateways. Applies without a restart.
                items:
                  properties:
                    name:
                      description: The name of an MCPServer.
                      maxLength: 50
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: write a server's name alone, and its namespace in namespace
                        rule: self.matches('^[a-z][-a-z0-9]*$')
                    namespace:
                      description: Where to look, or * with a selector for everywhere. Defaults to the gateway's own.
                      maxLength: 63
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: write one namespace, or '*' for all
                        rule: self.matches('^([*]|[a-z0-9][-a-z0-9]*)$')
                    prefix:
                      description: Tools become PREFIX_TOOL. Defaults to the server's name. With a selector it goes before that name, as in PREFIX-SERVER_TOOL. One named server may have an empty one, and then keeps its own names.
                      maxLength: 50
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: write lowercase letters, digits and dashes, with a letter first
                        rule: self.matches('^([a-z][-a-z0-9]*)?$')
                    selector:
                      description: Takes every MCPServer that has these labels and names this gateway. {} matches all.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector requirements.
                          items:
                            description: A label selector requirement is a selector that contains values, a key, and an operator that...
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: operator represents a key's relationship to a set of values.
                                type: string
                              values:
                                description: values is an array of string values.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: matchLabels is a map of {key,value} pairs.
                          type: object
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: give either name, for one server, or selector
                    rule: has(self.name) != has(self.selector)
                  - message: "namespace: '*' is for a selector: write the namespace of the named server"
                    rule: has(self.selector) || !has(self.__namespace__) || self.__namespace__ != '*'
                  - message: "only a named server can keep its own names: leave prefix out, or write one"
                    rule: has(self.name) || !has(self.prefix) || self.prefix != ''
                maxItems: 64
                type: array
              network:
                description: Narrows the NetworkPolicy. Members, siblings, DNS, the operator and metrics are always admitted.
                properties:
                  egressTo:
                    description: "What the pods may reach beyond DNS and each other, as NetworkPolicy rules. Absent: anything. Empty: nothing."
                    items:
                      description: NetworkPolicyEgressRule describes a particular set of traffic that is allowed out of pods matched...
                      properties:
                        ports:
                          description: ports is a list of destination ports for outgoing traffic.
                          items:
                            description: NetworkPolicyPort describes a port to allow traffic on
                            properties:
                              endPort:
                                description: endPort indicates that the range of ports from port to endPort if set, inclusive, should be allowed...
                                format: int32
                                type: integer
                              port:
                                description: port represents the port on the given protocol.
                                nullable: true
                                x-kubernetes-int-or-string: true
                              protocol:
                                description: protocol represents the protocol (TCP, UDP, or SCTP) which traffic must match.
                                type: string
                            type: object
                          type: array
                        to:
                          description: to is a list of destinations for outgoing traffic of pods selected for this rule.
                          items:
                            description: NetworkPolicyPeer describes a peer to allow traffic to/from.
                            properties:
                              ipBlock:
                                description: ipBlock defines policy on a particular IPBlock.
                                properties:
                                  cidr:
                                    description: cidr is a string representing the IPBlock Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                    type: string
                                  except:
                                    description: except is a slice of CIDRs that should not be included within an IPBlock Valid examples are...
                                    items:
                                      type: string
                                    type: array
                                required:
                                - cidr
                                type: object
                              namespaceSelector:
                                description: namespaceSelector selects namespaces using cluster-scoped labels.
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label selector requirements.
                                    items:
                                      description: A label selector requirement is a selector that contains values, a key, and an operator that...
                                      properties:
                                        key:
                                          description: key is the label key that the selector applies to.
                                          type: string
                                        operator:
                                          description: operator represents a key's relationship to a set of values.
                                          type: string
                                        values:
                                          description: values is an array of string values.
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    description: matchLabels is a map of {key,value} pairs.
                                    type: object
                                type: object
                              podSelector:
                                description: podSelector is a label selector which selects pods.
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label selector requirements.
                                    items:
                                      description: A label selector requirement is a selector that contains values, a key, and an operator that...
                                      properties:
                                        key:
                                          description: key is the label key that the selector applies to.
                                          type: string
                                        operator:
                                          description: operator represents a key's relationship to a set of values.
                                          type: string
                                        values:
                                          description: values is an array of string values.
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    description: matchLabels is a map of {key,value} pairs.
                                    type: object
                                type: object
                            type: object
                          type: array
                      type: object
                    nullable: true
                    type: array
                  ingressFrom:
                    description: "Who may reach the MCP port, as in a NetworkPolicy. Absent: the chart's default, or else anyone. Empty: nobody."
                    items:
                      description: NetworkPolicyPeer describes a peer to allow traffic to/from.
                      properties:
                        ipBlock:
                          description: ipBlock defines policy on a particular IPBlock.
                          properties:
                            cidr:
                              description: cidr is a string representing the IPBlock Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                              type: string
                            except:
                              description: except is a slice of CIDRs that should not be included within an IPBlock Valid examples are...
                              items:
                                type: string
                              type: array
                          required:
                          - cidr
                          type: object
                        namespaceSelector:
                          description: namespaceSelector selects namespaces using cluster-scoped labels.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector requirements.
                              items:
                                description: A label selector requirement is a selector that contains values, a key, and an operator that...
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: operator represents a key's relationship to a set of values.
                                    type: string
                                  values:
                                    description: values is an array of string values.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: matchLabels is a map of {key,value} pairs.
                              type: object
                          type: object
                        podSelector:
                          description: podSelector is a label selector which selects pods.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector requirements.
                              items:
                                description: A label selector requirement is a selector that contains values, a key, and an operator that...
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: operator represents a key's relationship to a set of values.
                                    type: string
                                  values:
                                    description: values is an array of string values.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: matchLabels is a map of {key,value} pairs.
                              type: object
                          type: object
                      type: object
                    nullable: true
                    type: array
                type: object
              pod:
                description: Settings of the pod. Each is merged over the operator's defaults, field by field.
                properties:
                  adapterResources:
                    description: Merged over the adapter container's CPU and memory.
                    nullable: true
                    properties:
                      claims:
                        description: Claims lists the names of resources, defined in spec.resourceClaims, that are used by this...
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is...
                              type: string
                            request:
                              description: Request is the name chosen for a request in the referenced claim.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                          x-kubernetes-int-or-string: true
                        description: Limits describes the maximum amount of compute resources allowed.
                        type: object
                        x-kubernetes-validations:
                        - message: write a quantity such as 512Mi, 1Gi or 2G with no B, or 250m of a CPU
                          rule: "!('memory' in self) || !string(self['memory']).endsWith('B')"
                      requests:
                        additionalProperties:
                          pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                          x-kubernetes-int-or-string: true
                        description: Requests describes the minimum amount of compute resources required.
                        type: object
                        x-kubernetes-validations:
                        - message: write a quantity such as 512Mi, 1Gi or 2G with no B, or 250m of a CPU
                          rule: "!('memory' in self) || !string(self['memory']).endsWith('B')"
                    type: object
                  affinity:
                    description: The nodes and pods that the pod is placed with or away from.
                    nullable: true
                    properties:
                      nodeAffinity:
                        description: Describes node affinity scheduling rules for the pod.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: The scheduler will prefer to schedule pods to nodes that satisfy the affinity expressions specified...
                            items:
                              description: An empty preferred scheduling term matches all objects with implicit weight 0 (i.e.
                              properties:
                                preference:
                                  description: A node selector term, associated with the corresponding weight.
                                  properties:
                                    matchExpressions:
                                      description: A list of node selector requirements by node's labels.
                                      items:
                                        description: A node selector requirement is a selector that contains values, a key, and an operator that relates...
                                        properties:
                                          key:
                                            description: The label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: Represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: An array of string values.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      description: A list of node selector requirements by node's fields.
                                      items:
                                        description: A node selector requirement is a selector that contains values, a key, and an operator that relates...
                                        properties:
                                          key:
                                            description: The label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: Represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: An array of string values.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                weight:
                                  description: Weight associated with matching the corresponding nodeSelectorTerm, in the range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: If the affinity requirements specified by this field are not met at scheduling time, the pod will...
                            properties:
                              nodeSelectorTerms:
                                description: Required.
                                items:
                                  description: A null or empty node selector term matches no objects.
                                  properties:
                                    matchExpressions:
                                      description: A list of node selector requirements by node's labels.
                                      items:
                                        description: A node selector requirement is a selector that contains values, a key, and an operator that relates...
                                        properties:
                                          key:
                                            description: The label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: Represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: An array of string values.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      description: A list of node selector requirements by node's fields.
                                      items:
                                        description: A node selector requirement is a selector that contains values, a key, and an operator that relates...
                                        properties:
                                          key:
                                            description: The label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: Represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: An array of string values.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                type: array
                            required:
                            - nodeSelectorTerms
                            type: object
                        type: object
                      podAffinity:
                        description: Describes pod affinity scheduling rules (e.g.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: The scheduler will prefer to schedule pods to nodes that satisfy the affinity expressions specified...
                            items:
                              description: The weights of all of the matched WeightedPodAffinityTerm fields are added per-node to find the...
                              properties:
                                podAffinityTerm:
                                  description: Required.
                                  properties:
                                    labelSelector:
                                      description: A label query over a set of resources, in this case pods.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list of label selector requirements.
                                          items:
                                            description: A label selector requirement is a selector that contains values, a key, and an operator that...
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: operator represents a key's relationship to a set of values.
                                                type: string
                                              values:
                                                description: values is an array of string values.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: matchLabels is a map of {key,value} pairs.
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      description: MatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      description: MismatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      description: A label query over the set of namespaces that the term applies to.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list of label selector requirements.
                                          items:
                                            description: A label selector requirement is a selector that contains values, a key, and an operator that...
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: operator represents a key's relationship to a set of values.
                                                type: string
                                              values:
                                                description: values is an array of string values.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: matchLabels is a map of {key,value} pairs.
                                          type: object
                                      type: object
                                    namespaces:
                                      description: namespaces specifies a static list of namespace names that the term applies to.
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      description: This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching...
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  description: weight associated with matching the corresponding podAffinityTerm, in the range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: If the affinity requirements specified by this field are not met at scheduling time, the pod will...
                            items:
                              description: Defines a set of pods (namely those matching the labelSelector relative to the given namespace(s))...
                              properties:
                                labelSelector:
                                  description: A label query over a set of resources, in this case pods.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements.
                                      items:
                                        description: A label selector requirement is a selector that contains values, a key, and an operator that...
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: values is an array of string values.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: matchLabels is a map of {key,value} pairs.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: MatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  description: MismatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  description: A label query over the set of namespaces that the term applies to.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements.
                                      items:
                                        description: A label selector requirement is a selector that contains values, a key, and an operator that...
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: values is an array of string values.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: matchLabels is a map of {key,value} pairs.
                                      type: object
                                  type: object
                                namespaces:
                                  description: namespaces specifies a static list of namespace names that the term applies to.
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  description: This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching...
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                      podAntiAffinity:
                        description: Describes pod anti-affinity scheduling rules (e.g.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: The scheduler will prefer to schedule pods to nodes that satisfy the anti-affinity expressions...
                            items:
                              description: The weights of all of the matched WeightedPodAffinityTerm fields are added per-node to find the...
                              properties:
                                podAffinityTerm:
                                  description: Required.
                                  properties:
                                    labelSelector:
                                      description: A label query over a set of resources, in this case pods.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list of label selector requirements.
                                          items:
                                            description: A label selector requirement is a selector that contains values, a key, and an operator that...
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: operator represents a key's relationship to a set of values.
                                                type: string
                                              values:
                                                description: values is an array of string values.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: matchLabels is a map of {key,value} pairs.
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      description: MatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      description: MismatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      description: A label query over the set of namespaces that the term applies to.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list of label selector requirements.
                                          items:
                                            description: A label selector requirement is a selector that contains values, a key, and an operator that...
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: operator represents a key's relationship to a set of values.
                                                type: string
                                              values:
                                                description: values is an array of string values.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: matchLabels is a map of {key,value} pairs.
                                          type: object
                                      type: object
                                    namespaces:
                                      description: namespaces specifies a static list of namespace names that the term applies to.
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      description: This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching...
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  description: weight associated with matching the corresponding podAffinityTerm, in the range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: If the anti-affinity requirements specified by this field are not met at scheduling time, the pod...
                            items:
                              description: Defines a set of pods (namely those matching the labelSelector relative to the given namespace(s))...
                              properties:
                                labelSelector:
                                  description: A label query over a set of resources, in this case pods.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements.
                                      items:
                                        description: A label selector requirement is a selector that contains values, a key, and an operator that...
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: values is an array of string values.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: matchLabels is a map of {key,value} pairs.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: MatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  description: MismatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  description: A label query over the set of namespaces that the term applies to.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements.
                                      items:
                                        description: A label selector requirement is a selector that contains values, a key, and an operator that...
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: values is an array of string values.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: matchLabels is a map of {key,value} pairs.
                                      type: object
                                  type: object
                                namespaces:
                                  description: namespaces specifies a static list of namespace names that the term applies to.
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  description: This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching...
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                    type: object
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations of the pod.
                    type: object
                  drainDelay:
                    description: How long a stopping pod still takes new requests, until its load balancer has dropped it. Defaults to 5s.
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration above zero with its unit, such as 500ms, 30s, 5m or 1h30m
                      rule: self.matches('^([0-9]{1,6}(ms|s|m|h)){1,4}$') && self.matches('[1-9]')
                  extraContainers:
                    description: Containers that run beside the server. They get the server's default security context.
                    items:
                      description: A single application container that you want to run within a pod.
                      properties:
                        args:
                          description: Arguments to the entrypoint.
                          items:
                            type: string
                          type: array
                        command:
                          description: Entrypoint array.
                          items:
                            type: string
                          type: array
                        env:
                          description: List of environment variables to set in the container.
                          items:
                            description: EnvVar represents an environment variable present in a Container.
                            properties:
                              name:
                                description: Name of the environment variable.
                                type: string
                              value:
                                description: Variable references $(VAR_NAME) are expanded using the previously defined environment variables in...
                                type: string
                              valueFrom:
                                description: Source for the environment variable's value.
                                properties:
                                  configMapKeyRef:
                                    description: Selects a key of a ConfigMap.
                                    properties:
                                      key:
                                        description: The key to select.
                                        type: string
                                      name:
                                        description: Name of the referent.
                                        type: string
                                      optional:
                                        description: Specify whether the ConfigMap or its key must be defined
                                        type: boolean
                                    required:
                                    - key
                                    - name
                                    type: object
                                  fieldRef:
                                    description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`,..."
                                    properties:
                                      apiVersion:
                                        description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                        type: string
                                      fieldPath:
                                        description: Path of the field to select in the specified API version.
                                        type: string
                                    required:
                                    - fieldPath
                                    type: object
                                  resourceFieldRef:
                                    description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory,..."
                                    properties:
                                      containerName:
                                        description: "Container name: required for volumes, optional for env vars"
                                        type: string
                                      divisor:
                                        description: Specifies the output format of the exposed resources, defaults to "1"
                                        nullable: true
                                        pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                                        x-kubernetes-int-or-string: true
                                      resource:
                                        description: "Required: resource to select"
                                        type: string
                                    required:
                                    - resource
                                    type: object
                                  secretKeyRef:
                                    description: Selects a key of a secret in the pod's namespace
                                    properties:
                                      key:
                                        description: The key of the secret to select from.
                                        type: string
                                      name:
                                        description: Name of the referent.
                                        type: string
                                      optional:
                                        description: Specify whether the Secret or its key must be defined
                                        type: boolean
                                    required:
                                    - key
                                    - name
                                    type: object
                                type: object
                            required:
                            - name
                            type: object
                          type: array
                        envFrom:
                          description: List of sources to populate environment variables in the container.
                          items:
                            description: EnvFromSource represents the source of a set of ConfigMaps or Secrets
                            properties:
                              configMapRef:
                                description: The ConfigMap to select from
                                properties:
                                  name:
                                    description: Name of the referent.
                                    type: string
                                  optional:
                                    description: Specify whether the ConfigMap must be defined
                                    type: boolean
                                required:
                                - name
                                type: object
                              prefix:
                                description: Optional text to prepend to the name of each environment variable.
                                type: string
                              secretRef:
                                description: The Secret to select from
                                properties:
                                  name:
                                    description: Name of the referent.
                                    type: string
                                  optional:
                                    description: Specify whether the Secret must be defined
                                    type: boolean
                                required:
                                - name
                                type: object
                            type: object
                          type: array
                        image:
                          description: Container image name.
                          type: string
                        imagePullPolicy:
                          description: Image pull policy.
                          type: string
                        lifecycle:
                          description: Actions that the management system should take in response to container lifecycle events.
                          properties:
                            postStart:
                              description: PostStart is called immediately after a container is created.
                              properties:
                                exec:
                                  description: Exec specifies a command to execute in the container.
                                  properties:
                                    command:
                                      description: Command is the command line to execute inside the container, the working directory for the command ...
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                httpGet:
                                  description: HTTPGet specifies an HTTP GET request to perform.
                                  properties:
                                    host:
                                      description: Host name to connect to, defaults to the pod IP.
                                      type: string
                                    httpHeaders:
                                      description: Custom headers to set in the request.
                                      items:
                                        description: HTTPHeader describes a custom header to be used in HTTP probes
                                        properties:
                                          name:
                                            description: The header field name.
                                            type: string
                                          value:
                                            description: The header field value
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      description: Path to access on the HTTP server.
                                      type: string
                                    port:
                                      description: Name or number of the port to access on the container.
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      description: Scheme to use for connecting to the host.
                                      type: string
                                  required:
                                  - port
                                  type: object
                                sleep:
                                  description: Sleep represents a duration that the container should sleep.
                                  properties:
                                    seconds:
                                      description: Seconds is the number of seconds to sleep.
                                      format: int64
                                      type: integer
                                  required:
                                  - seconds
                                  type: object
                                tcpSocket:
                                  description: Deprecated.
                                  properties:
                                    host:
                                      description: "Optional: Host name to connect to, defaults to the pod IP."
                                      type: string
                                    port:
                                      description: Number or name of the port to access on the container.
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                              type: object
                            preStop:
                              description: PreStop is called immediately before a container is terminated due to an API request or management...
                              properties:
                                exec:
                                  description: Exec specifies a command to execute in the container.
                                  properties:
                                    command:
                                      description: Command is the command line to execute inside the container, the working directory for the command ...
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                httpGet:
                                  description: HTTPGet specifies an HTTP GET request to perform.
                                  properties:
                                    host:
                                      description: Host name to connect to, defaults to the pod IP.
                                      type: string
                                    httpHeaders:
                                      description: Custom headers to set in the request.
                                      items:
                                        description: HTTPHeader describes a custom header to be used in HTTP probes
                                        properties:
                                          name:
                                            description: The header field name.
                                            type: string
                                          value:
                                            description: The header field value
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      description: Path to access on the HTTP server.
                                      type: string
                                    port:
                                      description: Name or number of the port to access on the container.
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      description: Scheme to use for connecting to the host.
                                      type: string
                                  required:
                                  - port
                                  type: object
                                sleep:
                                  description: Sleep represents a duration that the container should sleep.
                                  properties:
                                    seconds:
                                      description: Seconds is the number of seconds to sleep.
                                      format: int64
                                      type: integer
                                  required:
                                  - seconds
                                  type: object
                                tcpSocket:
                                  description: Deprecated.
                                  properties:
                                    host:
                                      description: "Optional: Host name to connect to, defaults to the pod IP."
                                      type: string
                                    port:
                                      description: Number or name of the port to access on the container.
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                              type: object
                            stopSignal:
                              description: StopSignal defines which signal will be sent to a container when it is being stopped.
                              type: string
                          type: object
                        livenessProbe:
                          description: Periodic probe of container liveness.
                          properties:
                            exec:
                              description: Exec specifies a command to execute in the container.
                              properties:
                                command:
                                  description: Command is the command line to execute inside the container, the working directory for the command ...
                                  items:
                                    type: string
                                  type: array
                              type: object
                            failureThreshold:
                              description: Minimum consecutive failures for the probe to be considered failed after having succeeded.
                              format: int32
                              type: integer
                            grpc:
                              description: GRPC specifies a GRPC HealthCheckRequest.
                              properties:
                                port:
                                  description: Port number of the gRPC service.
                                  format: int32
                                  type: integer
                                service:
                                  description: Service is the name of the service to place in the gRPC HealthCheckRequest (see...
                                  type: string
                              required:
                              - port
                              type: object
                            httpGet:
                              description: HTTPGet specifies an HTTP GET request to perform.
                              properties:
                                host:
                                  description: Host name to connect to, defaults to the pod IP.
                                  type: string
                                httpHeaders:
                                  description: Custom headers to set in the request.
                                  items:
                                    description: HTTPHeader describes a custom header to be used in HTTP probes
                                    properties:
                                      name:
                                        description: The header field name.
                                        type: string
                                      value:
                                        description: The header field value
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  type: array
                                path:
                                  description: Path to access on the HTTP server.
                                  type: string
                                port:
                                  description: Name or number of the port to access on the container.
                                  x-kubernetes-int-or-string: true
                                scheme:
                                  description: Scheme to use for connecting to the host.
                                  type: string
                              required:
                              - port
                              type: object
                            initialDelaySeconds:
                              description: Number of seconds after the container has started before liveness probes are initiated.
                              format: int32
                              type: integer
                            periodSeconds:
                              description: How often (in seconds) to perform the probe.
                              format: int32
                              type: integer
                            successThreshold:
                              description: Minimum consecutive successes for the probe to be considered successful after having failed.
                              format: int32
                              type: integer
                            tcpSocket:
                              description: TCPSocket specifies a connection to a TCP port.
                              properties:
                                host:
                                  description: "Optional: Host name to connect to, defaults to the pod IP."
                                  type: string
                                port:
                                  description: Number or name of the port to access on the container.
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                            terminationGracePeriodSeconds:
                              description: Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                              format: int64
                              type: integer
                            timeoutSeconds:
                              description: Number of seconds after which the probe times out.
                              format: int32
                              type: integer
                          type: object
                        name:
                          description: Name of the container specified as a DNS_LABEL.
                          type: string
                        ports:
                          description: List of ports to expose from the container.
                          items:
                            description: ContainerPort represents a network port in a single container.
                            properties:
                              containerPort:
                                description: Number of port to expose on the pod's IP address.
                                format: int32
                                type: integer
                              hostIP:
                                description: What host IP to bind the external port to.
                                type: string
                              hostPort:
                                description: Number of port to expose on the host.
                                format: int32
                                type: integer
                              name:
                                description: If specified, this must be an IANA_SVC_NAME and unique within the pod.
                                type: string
                              protocol:
                                description: Protocol for port.
                                type: string
                            required:
                            - containerPort
                            type: object
                          type: array
                        readinessProbe:
                          description: Periodic probe of container service readiness.
                          properties:
                            exec:
                              description: Exec specifies a command to execute in the container.
                              properties:
                                command:
                                  description: Command is the command line to execute inside the container, the working directory for the command ...
                                  items:
                                    type: string
                                  type: array
                              type: object
                            failureThreshold:
                              description: Minimum consecutive failures for the probe to be considered failed after having succeeded.
                              format: int32
                              type: integer
                            grpc:
                              description: GRPC specifies a GRPC HealthCheckRequest.
                              properties:
                                port:
                                  description: Port number of the gRPC service.
                                  format: int32
                                  type: integer
                                service:
                                  description: Service is the name of the service to place in the gRPC HealthCheckRequest (see...
                                  type: string
                              required:
                              - port
                              type: object
                            httpGet:
                              description: HTTPGet specifies an HTTP GET request to perform.
                              properties:
                                host:
                                  description: Host name to connect to, defaults to the pod IP.
                                  type: string
                                httpHeaders:
                                  description: Custom headers to set in the request.
                                  items:
                                    description: HTTPHeader describes a custom header to be used in HTTP probes
                                    properties:
                                      name:
                                        description: The header field name.
                                        type: string
                                      value:
                                        description: The header field value
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  type: array
                                path:
                                  description: Path to access on the HTTP server.
                                  type: string
                                port:
                                  description: Name or number of the port to access on the container.
                                  x-kubernetes-int-or-string: true
                                scheme:
                                  description: Scheme to use for connecting to the host.
                                  type: string
                              required:
                              - port
                              type: object
                            initialDelaySeconds:
                              description: Number of seconds after the container has started before liveness probes are initiated.
                              format: int32
                              type: integer
                            periodSeconds:
                              description: How often (in seconds) to perform the probe.
                              format: int32
                              type: integer
                            successThreshold:
                              description: Minimum consecutive successes for the probe to be considered successful after having failed.
                              format: int32
                              type: integer
                            tcpSocket:
                              description: TCPSocket specifies a connection to a TCP port.
                              properties:
                                host:
                                  description: "Optional: Host name to connect to, defaults to the pod IP."
                                  type: string
                                port:
                                  description: Number or name of the port to access on the container.
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                            terminationGracePeriodSeconds:
                              description: Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                              format: int64
                              type: integer
                            timeoutSeconds:
                              description: Number of seconds after which the probe times out.
                              format: int32
                              type: integer
                          type: object
                        resizePolicy:
                          description: Resources resize policy for the container.
                          items:
                            description: ContainerResizePolicy represents resource resize policy for the container.
                            properties:
                              resourceName:
                                description: Name of the resource to which this resource resize policy applies.
                                type: string
                              restartPolicy:
                                description: Restart policy to apply when specified resource is resized.
                                type: string
                            required:
                            - resourceName
                            - restartPolicy
                            type: object
                          type: array
                        resources:
                          description: Compute Resources required by this container.
                          properties:
                            claims:
                              description: Claims lists the names of resources, defined in spec.resourceClaims, that are used by this...
                              items:
                                description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                                properties:
                                  name:
                                    description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is...
                                    type: string
                                  request:
                                    description: Request is the name chosen for a request in the referenced claim.
                                    type: string
                                required:
                                - name
                                type: object
                              type: array
                            limits:
                              additionalProperties:
                                pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                                x-kubernetes-int-or-string: true
                              description: Limits describes the maximum amount of compute resources allowed.
                              type: object
                            requests:
                              additionalProperties:
                                pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                                x-kubernetes-int-or-string: true
                              description: Requests describes the minimum amount of compute resources required.
                              type: object
                          type: object
                        restartPolicy:
                          description: RestartPolicy defines the restart behavior of individual containers in a pod.
                          type: string
                        securityContext:
                          description: SecurityContext defines the security options the container should be run with.
                          properties:
                            allowPrivilegeEscalation:
                              description: AllowPrivilegeEscalation controls whether a process can gain more privileges than its parent...
                              type: boolean
                            appArmorProfile:
                              description: appArmorProfile is the AppArmor options to use by this container.
                              properties:
                                localhostProfile:
                                  description: localhostProfile indicates a profile loaded on the node that should be used.
                                  type: string
                                type:
                                  description: type indicates which kind of AppArmor profile will be applied.
                                  type: string
                              required:
                              - type
                              type: object
                            capabilities:
                              description: The capabilities to add/drop when running containers.
                              properties:
                                add:
                                  description: Added capabilities
                                  items:
                                    type: string
                                  type: array
                                drop:
                                  description: Removed capabilities
                                  items:
                                    type: string
                                  type: array
                              type: object
                            privileged:
                              description: Run container in privileged mode.
                              type: boolean
                            procMount:
                              description: procMount denotes the type of proc mount to use for the containers.
                              type: string
                            readOnlyRootFilesystem:
                              description: Whether this container has a read-only root filesystem.
                              type: boolean
                            runAsGroup:
                              description: The GID to run the entrypoint of the container process.
                              format: int64
                              type: integer
                            runAsNonRoot:
                              description: Indicates that the container must run as a non-root user.
                              type: boolean
                            runAsUser:
                              description: The UID to run the entrypoint of the container process.
                              format: int64
                              type: integer
                            seLinuxOptions:
                              description: The SELinux context to be applied to the container.
                              properties:
                                level:
                                  description: Level is SELinux level label that applies to the container.
                                  type: string
                                role:
                                  description: Role is a SELinux role label that applies to the container.
                                  type: string
                                type:
                                  description: Type is a SELinux type label that applies to the container.
                                  type: string
                                user:
                                  description: User is a SELinux user label that applies to the container.
                                  type: string
                              type: object
                            seccompProfile:
                              description: The seccomp options to use by this container.
                              properties:
                                localhostProfile:
                                  description: localhostProfile indicates a profile defined in a file on the node should be used.
                                  type: string
                                type:
                                  description: type indicates which kind of seccomp profile will be applied.
                                  type: string
                              required:
                              - type
                              type: object
                            windowsOptions:
                              description: The Windows specific settings applied to all containers.
                              properties:
                                gmsaCredentialSpec:
                                  description: GMSACredentialSpec is where the GMSA admission webhook...
                                  type: string
                                gmsaCredentialSpecName:
                                  description: GMSACredentialSpecName is the name of the GMSA credential spec to use.
                                  type: string
                                hostProcess:
                                  description: HostProcess determines if a container should be run as a 'Host Process' container.
                                  type: boolean
                                runAsUserName:
                                  description: The UserName in Windows to run the entrypoint of the container process.
                                  type: string
                              type: object
                          type: object
                        startupProbe:
                          description: StartupProbe indicates that the Pod has successfully initialized.
                          properties:
                            exec:
                              description: Exec specifies a command to execute in the container.
                              properties:
                                command:
                                  description: Command is the command line to execute inside the container, the working directory for the command ...
                                  items:
                                    type: string
                                  type: array
                              type: object
                            failureThreshold:
                              description: Minimum consecutive failures for the probe to be considered failed after having succeeded.
                              format: int32
                              type: integer
                            grpc:
                              description: GRPC specifies a GRPC HealthCheckRequest.
                              properties:
                                port:
                                  description: Port number of the gRPC service.
                                  format: int32
                                  type: integer
                                service:
                                  description: Service is the name of the service to place in the gRPC HealthCheckRequest (see...
                                  type: string
                              required:
                              - port
                              type: object
                            httpGet:
                              description: HTTPGet specifies an HTTP GET request to perform.
                              properties:
                                host:
                                  description: Host name to connect to, defaults to the pod IP.
                                  type: string
                                httpHeaders:
                                  description: Custom headers to set in the request.
                                  items:
                                    description: HTTPHeader describes a custom header to be used in HTTP probes
                                    properties:
                                      name:
                                        description: The header field name.
                                        type: string
                                      value:
                                        description: The header field value
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  type: array
                                path:
                                  description: Path to access on the HTTP server.
                                  type: string
                                port:
                                  description: Name or number of the port to access on the container.
                                  x-kubernetes-int-or-string: true
                                scheme:
                                  description: Scheme to use for connecting to the host.
                                  type: string
                              required:
                              - port
                              type: object
                            initialDelaySeconds:
                              description: Number of seconds after the container has started before liveness probes are initiated.
                              format: int32
                              type: integer
                            periodSeconds:
                              description: How often (in seconds) to perform the probe.
                              format: int32
                              type: integer
                            successThreshold:
                              description: Minimum consecutive successes for the probe to be considered successful after having failed.
                              format: int32
                              type: integer
                            tcpSocket:
                              description: TCPSocket specifies a connection to a TCP port.
                              properties:
                                host:
                                  description: "Optional: Host name to connect to, defaults to the pod IP."
                                  type: string
                                port:
                                  description: Number or name of the port to access on the container.
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                            terminationGracePeriodSeconds:
                              description: Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                              format: int64
                              type: integer
                            timeoutSeconds:
                              description: Number of seconds after which the probe times out.
                              format: int32
                              type: integer
                          type: object
                        stdin:
                          description: Whether this container should allocate a buffer for stdin in the container runtime.
                          type: boolean
                        stdinOnce:
                          description: Whether the container runtime should close the stdin channel after it has been opened by a single...
                          type: boolean
                        terminationMessagePath:
                          description: "Optional: Path at which the file to which the container's termination message will be written is..."
                          type: string
                        terminationMessagePolicy:
                          description: Indicate how the termination message should be populated.
                          type: string
                        tty:
                          description: Whether this container should allocate a TTY for itself, also requires 'stdin' to be true.
                          type: boolean
                        volumeDevices:
                          description: volumeDevices is the list of block devices to be used by the container.
                          items:
                            description: volumeDevice describes a mapping of a raw block device within a container.
                            properties:
                              devicePath:
                                description: devicePath is the path inside of the container that the device will be mapped to.
                                type: string
                              name:
                                description: name must match the name of a persistentVolumeClaim in the pod
                                type: string
                            required:
                            - devicePath
                            - name
                            type: object
                          type: array
                        volumeMounts:
                          description: Pod volumes to mount into the container's filesystem.
                          items:
                            description: VolumeMount describes a mounting of a Volume within a container.
                            properties:
                              mountPath:
                                description: Path within the container at which the volume should be mounted.
                                type: string
                              mountPropagation:
                                description: mountPropagation determines how mounts are propagated from the host to container and the other way...
                                type: string
                              name:
                                description: This must match the Name of a Volume.
                                type: string
                              readOnly:
                                description: Mounted read-only if true, read-write otherwise (false or unspecified).
                                type: boolean
                              recursiveReadOnly:
                                description: RecursiveReadOnly specifies whether read-only mounts should be handled recursively.
                                type: string
                              subPath:
                                description: Path within the volume from which the container's volume should be mounted.
                                type: string
                              subPathExpr:
                                description: Expanded path within the volume from which the container's volume should be mounted.
                                type: string
                            required:
                            - mountPath
                            - name
                            type: object
                          type: array
                        workingDir:
                          description: Container's working directory.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  imagePullSecrets:
                    description: Secrets for pulling the pod's images, the adapter's included.
                    items:
                      description: LocalObjectReference contains enough information to let you locate the referenced object inside the same namespace.
                      properties:
                        name:
                          description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  initContainers:
                    description: Containers that run before the server. They get the server's default security context.
                    items:
                      description: A single application container that you want to run within a pod.
                      properties:
                        args:
                          description: Arguments to the entrypoint.
                          items:
                            type: string
                          type: array
                        command:
                          description: Entrypoint array.
                          items:
                            type: string
                          type: array
                        env:
                          description: List of environment variables to set in the container.
                          items:
                            description: EnvVar represents an environment variable present in a Container.
                            properties:
                              name:
                                description: Name of the environment variable.
                                type: string
                              value:
                                description: Variable references $(VAR_NAME) are expanded using the previously defined environment variables in...
                                type: string
                              valueFrom:
                                description: Source for the environment variable's value.
                                properties:
                                  configMapKeyRef:
                                    description: Selects a key of a ConfigMap.
                                    properties:
                                      key:
                                        description: The key to select.
                                        type: string
                                      name:
                                        description: Name of the referent.
                                        type: string
                                      optional:
                                        description: Specify whether the ConfigMap or its key must be defined
                                        type: boolean
                                    required:
                                    - key
                                    - name
                                    type: object
                                  fieldRef:
                                    description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`,..."
                                    properties:
                                      apiVersion:
                                        description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                        type: string
                                      fieldPath:
                                        description: Path of the field to select in the specified API version.
                                        type: string
                                    required:
                                    - fieldPath
                                    type: object
                                  resourceFieldRef:
                                    description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory,..."
                                    properties:
                                      containerName:
                                        description: "Container name: required for volumes, optional for env vars"
                                        type: string
                                      divisor:
                                        description: Specifies the output format of the exposed resources, defaults to "1"
                                        nullable: true
                                        pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                                        x-kubernetes-int-or-string: true
                                      resource:
                                        description: "Required: resource to select"
                                        type: string
                                    required:
                                    - resource
                                    type: object
                                  secretKeyRef:
                                    description: Selects a key of a secret in the pod's namespace
                                    properties:
                                      key:
                                        description: The key of the secret to select from.
                                        type: string
                                      name:
                                        description: Name of the referent.
                                        type: string
                                      optional:
                                        description: Specify whether the Secret or its key must be defined
                                        type: boolean
                                    required:
                                    - key
                                    - name
                                    type: object
                                type: object
                            required:
                            - name
                            type: object
                          type: array
                        envFrom:
                          description: List of sources to populate environment variables in the container.
                          items:
                            description: EnvFromSource represents the source of a set of ConfigMaps or Secrets
                            properties:
                              configMapRef:
                                description: The ConfigMap to select from
                                properties:
                                  name:
                                    description: Name of the referent.
                                    type: string
                                  optional:
                                    description: Specify whether the ConfigMap must be defined
                                    type: boolean
                                required:
                                - name
                                type: object
                              prefix:
                                description: Optional text to prepend to the name of each environment variable.
                                type: string
                              secretRef:
                                description: The Secret to select from
                                properties:
                                  name:
                                    description: Name of the referent.
                                    type: string
                                  optional:
                                    description: Specify whether the Secret must be defined
                                    type: boolean
                                required:
                                - name
                                type: object
                            type: object
                          type: array
                        image:
                          description: Container image name.
                          type: string
                        imagePullPolicy:
                          description: Image pull policy.
                          type: string
                        lifecycle:
                          description: Actions that the management system should take in response to container lifecycle events.
                          properties:
                            postStart:
                              description: PostStart is called immediately after a container is created.
                              properties:
                                exec:
                                  description: Exec specifies a command to execute in the container.
                                  properties:
                                    command:
                                      description: Command is the command line to execute inside the container, the working directory for the command ...
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                httpGet:
                                  description: HTTPGet specifies an HTTP GET request to perform.
                                  properties:
                                    host:
                                      description: Host name to connect to, defaults to the pod IP.
                                      type: string
                                    httpHeaders:
                                      description: Custom headers to set in the request.
                                      items:
                                        description: HTTPHeader describes a custom header to be used in HTTP probes
                                        properties:
                                          name:
                                            description: The header field name.
                                            type: string
                                          value:
                                            description: The header field value
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      description: Path to access on the HTTP server.
                                      type: string
                                    port:
                                      description: Name or number of the port to access on the container.
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      description: Scheme to use for connecting to the host.
                                      type: string
                                  required:
                                  - port
                                  type: object
                                sleep:
                                  description: Sleep represents a duration that the container should sleep.
                                  properties:
                                    seconds:
                                      description: Seconds is the number of seconds to sleep.
                                      format: int64
                                      type: integer
                                  required:
                                  - seconds
                                  type: object
                                tcpSocket:
                                  description: Deprecated.
                                  properties:
                                    host:
                                      description: "Optional: Host name to connect to, defaults to the pod IP."
                                      type: string
                                    port:
                                      description: Number or name of the port to access on the container.
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                              type: object
                            preStop:
                              description: PreStop is called immediately before a container is terminated due to an API request or management...
                              properties:
                                exec:
                                  description: Exec specifies a command to execute in the container.
                                  properties:
                                    command:
                                      description: Command is the command line to execute inside the container, the working directory for the command ...
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                httpGet:
                                  description: HTTPGet specifies an HTTP GET request to perform.
                                  properties:
                                    host:
                                      description: Host name to connect to, defaults to the pod IP.
                                      type: string
                                    httpHeaders:
                                      description: Custom headers to set in the request.
                                      items:
                                        description: HTTPHeader describes a custom header to be used in HTTP probes
                                        properties:
                                          name:
                                            description: The header field name.
                                            type: string
                                          value:
                                            description: The header field value
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      description: Path to access on the HTTP server.
                                      type: string
                                    port:
                                      description: Name or number of the port to access on the container.
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      description: Scheme to use for connecting to the host.
                                      type: string
                                  required:
                                  - port
                                  type: object
                                sleep:
                                  description: Sleep represents a duration that the container should sleep.
                                  properties:
                                    seconds:
                                      description: Seconds is the number of seconds to sleep.
                                      format: int64
                                      type: integer
                                  required:
                                  - seconds
                                  type: object
                                tcpSocket:
                                  description: Deprecated.
                                  properties:
                                    host:
                                      description: "Optional: Host name to connect to, defaults to the pod IP."
                                      type: string
                                    port:
                                      description: Number or name of the port to access on the container.
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                              type: object
                            stopSignal:
                              description: StopSignal defines which signal will be sent to a container when it is being stopped.
                              type: string
                          type: object
                        livenessProbe:
                          description: Periodic probe of container liveness.
                          properties:
                            exec:
                              description: Exec specifies a command to execute in the container.
                              properties:
                                command:
                                  description: Command is the command line to execute inside the container, the working directory for the command ...
                                  items:
                                    type: string
                                  type: array
                              type: object
                            failureThreshold:
                              description: Minimum consecutive failures for the probe to be considered failed after having succeeded.
                              format: int32
                              type: integer
                            grpc:
                              description: GRPC specifies a GRPC HealthCheckRequest.
                              properties:
                                port:
                                  description: Port number of the gRPC service.
                                  format: int32
                                  type: integer
                                service:
                                  description: Service is the name of the service to place in the gRPC HealthCheckRequest (see...
                                  type: string
                              required:
                              - port
                              type: object
                            httpGet:
                              description: HTTPGet specifies an HTTP GET request to perform.
                              properties:
                                host:
                                  description: Host name to connect to, defaults to the pod IP.
                                  type: string
                                httpHeaders:
                                  description: Custom headers to set in the request.
                                  items:
                                    description: HTTPHeader describes a custom header to be used in HTTP probes
                                    properties:
                                      name:
                                        description: The header field name.
                                        type: string
                                      value:
                                        description: The header field value
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  type: array
                                path:
                                  description: Path to access on the HTTP server.
                                  type: string
                                port:
                                  description: Name or number of the port to access on the container.
                                  x-kubernetes-int-or-string: true
                                scheme:
                                  description: Scheme to use for connecting to the host.
                                  type: string
                              required:
                              - port
                              type: object
                            initialDelaySeconds:
                              description: Number of seconds after the container has started before liveness probes are initiated.
                              format: int32
                              type: integer
                            periodSeconds:
                              description: How often (in seconds) to perform the probe.
                              format: int32
                              type: integer
                            successThreshold:
                              description: Minimum consecutive successes for the probe to be considered successful after having failed.
                              format: int32
                              type: integer
                            tcpSocket:
                              description: TCPSocket specifies a connection to a TCP port.
                              properties:
                                host:
                                  description: "Optional: Host name to connect to, defaults to the pod IP."
                                  type: string
                                port:
                                  description: Number or name of the port to access on the container.
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                            terminationGracePeriodSeconds:
                              description: Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                              format: int64
                              type: integer
                            timeoutSeconds:
                              description: Number of seconds after which the probe times out.
                              format: int32
                              type: integer
                          type: object
                        name:
                          description: Name of the container specified as a DNS_LABEL.
                          type: string
                        ports:
                          description: List of ports to expose from the container.
                          items:
                            description: ContainerPort represents a network port in a single container.
                            properties:
                              containerPort:
                                description: Number of port to expose on the pod's IP address.
                                format: int32
                                type: integer
                              hostIP:
                                description: What host IP to bind the external port to.
                                type: string
                              hostPort:
                                description: Number of port to expose on the host.
                                format: int32
                                type: integer
                              name:
                                description: If specified, this must be an IANA_SVC_NAME and unique within the pod.
                                type: string
                              protocol:
                                description: Protocol for port.
                                type: string
                            required:
                            - containerPort
                            type: object
                          type: array
                        readinessProbe:
                          description: Periodic probe of container service readiness.
                          properties:
                            exec:
                              description: Exec specifies a command to execute in the container.
                              properties:
                                command:
                                  description: Command is the command line to execute inside the container, the working directory for the command ...
                                  items:
                                    type: string
                                  type: array
                              type: object
                            failureThreshold:
                              description: Minimum consecutive failures for the probe to be considered failed after having succeeded.
                              format: int32
                              type: integer
                            grpc:
                              description: GRPC specifies a GRPC HealthCheckRequest.
                              properties:
                                port:
                                  description: Port number of the gRPC service.
                                  format: int32
                                  type: integer
                                service:
                                  description: Service is the name of the service to place in the gRPC HealthCheckRequest (see...
                                  type: string
                              required:
                              - port
                              type: object
                            httpGet:
                              description: HTTPGet specifies an HTTP GET request to perform.
                              properties:
                                host:
                                  description: Host name to connect to, defaults to the pod IP.
                                  type: string
                                httpHeaders:
                                  description: Custom headers to set in the request.
                                  items:
                                    description: HTTPHeader describes a custom header to be used in HTTP probes
                                    properties:
                                      name:
                                        description: The header field name.
                                        type: string
                                      value:
                                        description: The header field value
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  type: array
                                path:
                                  description: Path to access on the HTTP server.
                                  type: string
                                port:
                                  description: Name or number of the port to access on the container.
                                  x-kubernetes-int-or-string: true
                                scheme:
                                  description: Scheme to use for connecting to the host.
                                  type: string
                              required:
                              - port
                              type: object
                            initialDelaySeconds:
                              description: Number of seconds after the container has started before liveness probes are initiated.
                              format: int32
                              type: integer
                            periodSeconds:
                              description: How often (in seconds) to perform the probe.
                              format: int32
                              type: integer
                            successThreshold:
                              description: Minimum consecutive successes for the probe to be considered successful after having failed.
                              format: int32
                              type: integer
                            tcpSocket:
                              description: TCPSocket specifies a connection to a TCP port.
                              properties:
                                host:
                                  description: "Optional: Host name to connect to, defaults to the pod IP."
                                  type: string
                                port:
                                  description: Number or name of the port to access on the container.
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                            terminationGracePeriodSeconds:
                              description: Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                              format: int64
                              type: integer
                            timeoutSeconds:
                              description: Number of seconds after which the probe times out.
                              format: int32
                              type: integer
                          type: object
                        resizePolicy:
                          description: Resources resize policy for the container.
                          items:
                            description: ContainerResizePolicy represents resource resize policy for the container.
                            properties:
                              resourceName:
                                description: Name of the resource to which this resource resize policy applies.
                                type: string
                              restartPolicy:
                                description: Restart policy to apply when specified resource is resized.
                                type: string
                            required:
                            - resourceName
                            - restartPolicy
                            type: object
                          type: array
                        resources:
                          description: Compute Resources required by this container.
                          properties:
                            claims:
                              description: Claims lists the names of resources, defined in spec.resourceClaims, that are used by this...
                              items:
                                description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                                properties:
                                  name:
                                    description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is...
                                    type: string
                                  request:
                                    description: Request is the name chosen for a request in the referenced claim.
                                    type: string
                                required:
                                - name
                                type: object
                              type: array
                            limits:
                              additionalProperties:
                                pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                                x-kubernetes-int-or-string: true
                              description: Limits describes the maximum amount of compute resources allowed.
                              type: object
                            requests:
                              additionalProperties:
                                pattern: ^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$
                                x-kubernetes-int-or-string: true
                              description: Requests describes the minimum amount of compute resources required.
                              type: object
                          type: object
                        restartPolicy:
                          description: RestartPolicy defines the restart behavior of individual containers in a pod.
                          type: string
                        securityContext:
                          description: SecurityContext defines the security options the container should be run with.
                          properties:
                            allowPrivilegeEscalation:
                              description: AllowPrivilegeEscalation controls whether a process can gain more privileges than its parent...
                              type: boolean
                            appArmorProfile:
                              description: appArmorProfile is the AppArmor options to use by this container.
                              properties:
                                localhostProfile:
                                  description: localhostProfile indicates a profile loaded on the node that should be used.
                                  type: string
                                type:
                                  description: type indicates which kind of AppArmor profile will be applied.
                                  type: string
                              required:
                              - type
                              type: object
                            capabilities:
                              description: The capabilities to add/drop when running containers.
                              properties:
                                add:
                                  description: Added capabilities
                                  items:
                                    type: string
                                  type: array
                                drop:
                                  description: Removed capabilities
                                  items:
                                    type: string
                                  type: array
                              type: object
                            privileged:
                              description: Run container in privileged mode.
                              type: boolean
                            procMount:
                              description: procMount denotes the type of proc mount to use for the containers.
                              type: string
                            readOnlyRootFilesystem:
                              description: Whether this container has a read-only root filesystem.
                              type: boolean
                            runAsGroup:
                              description: The GID to run the entrypoint of the container process.
                              format: int64
                              type: integer
                            runAsNonRoot:
                              description: Indicates that the container must run as a non-root user.
                              type: boolean
                            runAsUser:
                              description: The UID to run the entrypoint of the container process.
                              format: int64
                              type: integer
                            seLinuxOptions:
                              description: The SELinux context to be applied to the container.
                              properties:
                                level:
                                  description: Level is SELinux level label that applies to the container.
                                  type: string
                                role:
                                  description: Role is a SELinux role label that applies to the container.
                                  type: string
                                type:
                                  description: Type is a SELinux type label that applies to the container.
                                  type: string
                                user:
                                  description: User is a SELinux user label that applies to the container.
                                  type: string
                              type: object
                            seccompProfile:
                              description: The seccomp options to use by this container.
                              properties:
                                localhostProfile:
                                  description: localhostProfile indicates a profile defined in a file on the node should be used.
                                  type: string
                                type:
                                  description: type indicates which kind of seccomp profile will be applied.
                                  type: string
                              required:
                              - type
                              type: object
                            windowsOptions:
                              description: The Windows specific settings applied to all containers.
                              properties:
                                gmsaCredentialSpec:
                                  description: GMSACredentialSpec is where the GMSA admission webhook...
                                  type: string
                                gmsaCredentialSpecName:
                                  description: GMSACredentialSpecName is the name of the GMSA credential spec to use.
                                  type: string
                                hostProcess:
                                  description: HostProcess determines if a container should be run as a 'Host Process' container.
                                  type: boolean
                                runAsUserName:
                                  description: The UserName in Windows to run the entrypoint of the container process.
                                  type: string
                              type: object
                          type: object
                        startupProbe:
                          description: StartupProbe indicates that the Pod has successfully initialized.
                          properties:
                            exec:
                              description: Exec specifies a command to execute in the container.
                              properties:
                                command:
                                  description: Command is the command line to execute inside the container, the working directory for the command ...
                                  items:
                                    type: string
                                  type: array
                              type: object
                            failureThreshold:
                              description: Minimum consecutive failures for the probe to be considered failed after having succeeded.
                              format: int32
                              type: integer
                            grpc:
                              description: GRPC specifies a GRPC HealthCheckRequest.
                              properties:
                                port:
                                  description: Port number of the gRPC service.
                                  format: int32
                                  type: integer
                                service:
                                  description: Service is the name of the service to place in the gRPC HealthCheckRequest (see...
                                  type: string
                              required:
                              - port
                              type: object
                            httpGet:
                              description: HTTPGet specifies an HTTP GET request to perform.
                              properties:
                                host:
                                  description: Host name to connect to, defaults to the pod IP.
                                  type: string
                                httpHeaders:
                                  description: Custom headers to set in the request.
                                  items:
                                    description: HTTPHeader describes a custom header to be used in HTTP probes
                                    properties:
                                      name:
                                        description: The header field name.
                                        type: string
                                      value:
                                        description: The header field value
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  type: array
                                path:
                                  description: Path to access on the HTTP server.
                                  type: string
                                port:
                                  description: Name or number of the port to access on the container.
                                  x-kubernetes-int-or-string: true
                                scheme:
                                  description: Scheme to use for connecting to the host.
                                  type: string
                              required:
                              - port
                              type: object
                            initialDelaySeconds:
                              description: Number of seconds after the container has started before liveness probes are initiated.
                              format: int32
                              type: integer
                            periodSeconds:
                              description: How often (in seconds) to perform the probe.
                              format: int32
                              type: integer
                            successThreshold:
                              description: Minimum consecutive successes for the probe to be considered successful after having failed.
                              format: int32
                              type: integer
                            tcpSocket:
                              description: TCPSocket specifies a connection to a TCP port.
                              properties:
                                host:
                                  description: "Optional: Host name to connect to, defaults to the pod IP."
                                  type: string
                                port:
                                  description: Number or name of the port to access on the container.
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                            terminationGracePeriodSeconds:
                              description: Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                              format: int64
                              type: integer
                            timeoutSeconds:
                              description: Number of seconds after which the probe times out.
                              format: int32
                              type: integer
                          type: object
                        stdin:
                          description: Whether this container should allocate a buffer for stdin in the container runtime.
                          type: boolean
                        stdinOnce:
                          description: Whether the container runtime should close the stdin channel after it has been opened by a single...
                          type: boolean
                        terminationMessagePath:
                          description: "Optional: Path at which the file to which the container's termination message will be written is..."
                          type: string
                        terminationMessagePolicy:
                          description: Indicate how the termination message should be populated.
                          type: string
                        tty:
                          description: Whether this container should allocate a TTY for itself, also requires 'stdin' to be true.
                          type: boolean
                        volumeDevices:
                          description: volumeDevices is the list of block devices to be used by the container.
                          items:
                            description: volumeDevice describes a mapping of a raw block device within a container.
                            properties:
                              devicePath:
                                description: devicePath is the path inside of the container that the device will be mapped to.
                                type: string
                              name:
                                description: name must match the name of a persistentVolumeClaim in the pod
                                type: string
                            required:
                            - devicePath
                            - name
                            type: object
                          type: array
                        volumeMounts:
                          description: Pod volumes to mount into the container's filesystem.
                          items:
                            description: VolumeMount describes a mounting of a Volume within a container.
                            properties:
                              mountPath:
                                description: Path within the container at which the volume should be mounted.
                                type: string
                              mountPropagation:
                                description: mountPropagation determines how mounts are propagated from the host to container and the other way...
                                type: string
                              name:
                                description: This must match the Name of a Volume.
                                type: string
                              readOnly:
                                description: Mounted read-only if true, read-write otherwise (false or unspecified).
                                type: boolean
                              recursiveReadOnly:
                                description: RecursiveReadOnly specifies whether read-only mounts should be handled recursively.
                                type: string
                              subPath:
                                description: Path within the volume from which the container's volume should be mounted.
                                type: string
                              subPathExpr:
                                description: Expanded path within the volume from which the container's volume should be mounted.
                                type: string
                            required:
                            - mountPath
                            - name
                            type: object
                          type: array
                        workingDir:
                          description: Container's working directory.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels of the pod. The operator's own cannot be replaced.
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: Labels that a node must have to run the pod.
                    type: object
                  priorityClassName:
                    description: The pod's PriorityClass.
                    nullable: true
                    type: string
                  runtimeClassName:
                    description: The pod's RuntimeClass, such as a sandbox.
                    nullable: true
                    type: string
                  securityContext:
                    description: "Merged over the pod's default: user, group and fsGroup 65532, not root, the runtime's seccomp profile."
                    nullable: true
                    properties:
                      appArmorProfile:
                        description: appArmorProfile is the AppArmor options to use by the containers in this pod.
                        properties:
                          localhostProfile:
                            description: localhostProfile indicates a profile loaded on the node that should be used.
                            type: string
                          type:
                            description: type indicates which kind of AppArmor profile will be applied.
                            type: string
                        required:
                        - type
                        type: object
                      fsGroup:
                        description: A special supplemental group that applies to all containers in a pod.
                        format: int64
                        type: integer
                      fsGroupChangePolicy:
                        description: fsGroupChangePolicy defines behavior of changing ownership and permission of the volume before...
                        type: string
                      runAsGroup:
                        description: The GID to run the entrypoint of the container process.
                        format: int64
                        type: integer
                      runAsNonRoot:
                        description: Indicates that the container must run as a non-root user.
                        type: boolean
                      runAsUser:
                        description: The UID to run the entrypoint of the container process.
                        format: int64
                        type: integer
                      seLinuxChangePolicy:
                        description: seLinuxChangePolicy defines how the container's SELinux label is applied to all volumes used by the...
                        type: string
                      seLinuxOptions:
                        description: The SELinux context to be applied to all containers.
                        properties:
                          level:
                            description: Level is SELinux level label that applies to the container.
                            type: string
                          role:
                            description: Role is a SELinux role label that applies to the container.
                            type: string
                          type:
                            description: Type is a SELinux type label that applies to the container.
                            type: string
                          user:
                            description: User is a SELinux user label that applies to the container.
                            type: string
                        type: object
                      seccompProfile:
                        description: The seccomp options to use by the containers in this pod.
                        properties:
                          localhostProfile:
                            description: localhostProfile indicates a profile defined in a file on the node should be used.
                            type: string
                          type:
                            description: type indicates which kind of seccomp profile will be applied.
                            type: string
                        required:
                        - type
                        type: object
                      supplementalGroups:
                        description: A list of groups applied to the first process run in each container, in addition to the container's...
                        items:
                          format: int64
                          type: integer
                        type: array
                      supplementalGroupsPolicy:
                        description: Defines how supplemental groups of the first container processes are calculated.
                        type: string
                      sysctls:
                        description: Sysctls hold a list of namespaced sysctls used for the pod.
                        items:
                          description: Sysctl defines a kernel parameter to be set
                          properties:
                            name:
                              description: Name of a property to set
                              type: string
                            value:
                              description: Value of a property to set
                              type: string
                          required:
                          - name
                          - value
                          type: object
                        type: array
                      windowsOptions:
                        description: The Windows specific settings applied to all containers.
                        properties:
                          gmsaCredentialSpec:
                            description: GMSACredentialSpec is where the GMSA admission webhook...
                            type: string
                          gmsaCredentialSpecName:
                            description: GMSACredentialSpecName is the name of the GMSA credential spec to use.
                            type: string
                          hostProcess:
                            description: HostProcess determines if a container should be run as a 'Host Process' container.
                            type: boolean
                          runAsUserName:
                            description: The UserName in Windows to run the entrypoint of the container process.
                            type: string
                        type: object
                    type: object
                  serviceAccountName:
                    description: The pod's ServiceAccount. By default the operator makes one that has no rights.
                    nullable: true
                    type: string
                  terminationGracePeriodSeconds:
                    description: How long a stopping pod has to finish its calls. Defaults to 20 more than twice drainDelay.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                    x-kubernetes-validations:
                    - message: write a number of seconds from 0 to 86400
                      rule: self >= 0 && self <= 86400
                  tolerations:
                    description: Node taints that the pod tolerates.
                    items:
                      description: The pod this Toleration is attached to tolerates any taint that matches the triple...
                      properties:
                        effect:
                          description: Effect indicates the taint effect to match.
                          type: string
                        key:
                          description: Key is the taint key that the toleration applies to.
                          type: string
                        operator:
                          description: Operator represents a key's relationship to the value.
                          type: string
                        tolerationSeconds:
                          description: TolerationSeconds represents the period of time the toleration (which must be of effect NoExecute,...
                          format: int64
                          type: integer
                        value:
                          description: Value is the taint value the toleration matches to.
                          type: string
                      type: object
                    type: array
                  topologySpreadConstraints:
                    description: How the pods spread over zones or nodes.
                    items:
                      description: TopologySpreadConstraint specifies how to spread matching pods among the given topology.
                      properties:
                        labelSelector:
                          description: LabelSelector is used to find matching pods.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector requirements.
                              items:
                                description: A label selector requirement is a selector that contains values, a key, and an operator that...
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: operator represents a key's relationship to a set of values.
                                    type: string
                                  values:
                                    description: values is an array of string values.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: matchLabels is a map of {key,value} pairs.
                              type: object
                          type: object
                        matchLabelKeys:
                          description: MatchLabelKeys is a set of pod label keys to select the pods over which spreading will be...
                          items:
                            type: string
                          type: array
                        maxSkew:
                          description: MaxSkew describes the degree to which pods may be unevenly distributed.
                          format: int32
                          type: integer
                        minDomains:
                          description: MinDomains indicates a minimum number of eligible domains.
                          format: int32
                          type: integer
                        nodeAffinityPolicy:
                          description: NodeAffinityPolicy indicates how we will treat Pod's nodeAffinity/nodeSelector when calculating pod...
                          type: string
                        nodeTaintsPolicy:
                          description: NodeTaintsPolicy indicates how we will treat node taints when calculating pod topology spread skew.
                          type: string
                        topologyKey:
                          description: TopologyKey is the key of node labels.
                          type: string
                        whenUnsatisfiable:
                          description: WhenUnsatisfiable indicates how to deal with a pod if it doesn't satisfy the spread constraint.
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                    type: array
                type: object
              replicas:
                default: 2
                description: How many pods serve. Any of them can answer any request.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: write 0 or more replicas
                  rule: self >= 0
              rollout:
                description: How a change of spec.pod or a new adapter is rolled out. One that fails is rolled back.
                properties:
                  deadline:
                    default: 5m
                    description: How long the trial, and then the replacement of the pods, may each take.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration above zero with its unit, such as 500ms, 30s, 5m or 1h30m
                      rule: self.matches('^([0-9]{1,6}(ms|s|m|h)){1,4}$') && self.matches('[1-9]')
                  pinRevision:
                    description: Runs this revision from status.history, whatever the workload fields say.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                    x-kubernetes-validations:
                    - message: write a revision's number from status.history, or remove pinRevision
                      rule: self >= 1
                  soak:
                    default: 30s
                    description: How long a new revision is watched after the last old pod has gone.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration above zero with its unit, such as 500ms, 30s, 5m or 1h30m
                      rule: self.matches('^([0-9]{1,6}(ms|s|m|h)){1,4}$') && self.matches('[1-9]')
                type: object
              tls:
                description: Makes the gateway terminate TLS. Turning it on or off replaces the pods, and then changes the URL.
                nullable: true
                properties:
                  secretName:
                    description: A Secret with tls.crt and tls.key. A renewed certificate is used with no restart.
                    type: string
                required:
                - secretName
                type: object
              toolSearch:
                description: Lists two tools that find and call the others, in place of them all. {} turns it on. Applies without a restart.
                nullable: true
                properties:
                  alwaysListed:
                    description: Tools to list all the same, by their prefixed names. * stands for any text.
                    items:
                      maxLength: 128
                      type: string
                    maxItems: 64
                    type: array
                type: object
            type: object
            x-kubernetes-validations:
            - message: "an issuer may sign for anyone, so oidc needs spec.access, such as [{scopes: [mcp.use], tools: ['*']}]"
              rule: has(self.access) || !has(self.auth) || !has(self.auth.oidc)
            - message: "people sign in to a public URL: set spec.expose or, if you route to it yourself, spec.auth.resource"
              rule: "!has(self.auth) || !has(self.auth.signIn) || has(self.expose) || has(self.auth.resource)"
            - message: "a replica refuses calls at limits.perReplica.inFlight, which defaults to 1024: write a lower autoscaling.targetCallsInFlight"
              rule: "!has(self.autoscaling) || !has(self.autoscaling.targetCallsInFlight) || self.autoscaling.targetCallsInFlight < (has(self.limits) && has(self.limits.perReplica) ? self.limits.perReplica.inFlight : 1024)"
          status:
            default:
              observedGeneration: -1
            description: What the operator last saw.
            nullable: true
            properties:
              audience:
                description: The audience for which a service account's token must be made.
                nullable: true
                type: string
              candidate:
                description: The release that is being rolled out.
                nullable: true
                properties:
                  baselineErrorPercent:
                    default: 0
                    description: The share of calls that the pods before it failed, in percent.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  canary:
                    description: How far its canary has come. It stays until the roll has ended.
                    nullable: true
                    properties:
                      since:
                        description: When the step or the weight last changed.
                        format: date-time
                        type: string
                      spared:
                        description: The tools that it removes or breaks, whose calls stay with the good release.
                        items:
                          type: string
                        type: array
                      step:
                        description: The step, counted from 1.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      weight:
                        description: The share of calls that it gets, in percent. It is the step's once there are enough pods for that.
                        format: uint32
                        minimum: 0.0
                        type: integer
                    required:
                    - since
                    - step
                    - weight
                    type: object
                  phase:
                    description: Trial, Roll or Soak. A canary is the second part of the trial.
                    type: string
                  release:
                    description: What is being rolled out.
                    properties:
                      content:
                        description: A keyed digest of what it reads from Secrets and ConfigMaps.
                        type: string
                      revision:
                        description: The revision's number.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      template:
                        description: The digest of the pod template.
                        type: string
                    required:
                    - content
                    - revision
                    - template
                    type: object
                  since:
                    description: When the phase began.
                    format: date-time
                    type: string
                  toolChanges:
                    description: How they differ from the good release's.
                    nullable: true
                    type: string
                  tools:
                    description: The digest of its tools, once the trial has seen them.
                    nullable: true
                    type: string
                required:
                - phase
                - release
                - since
                type: object
              certificate:
                description: The fingerprint by which a gateway, its members and the sign-in service know it.
                nullable: true
                type: string
              conditions:
                description: Available, Ready, Reconciling, Stalled and RolledBack, and on a gateway MembersReady.
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              desiredReplicas:
                description: How many pods autoscaling.targetCallsInFlight calls for.
                format: int32
                nullable: true
                type: integer
              good:
                description: The release that last passed, to which a failed rollout returns.
                nullable: true
                properties:
                  content:
                    description: A keyed digest of what it reads from Secrets and ConfigMaps.
                    type: string
                  revision:
                    description: The revision's number.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  template:
                    description: The digest of the pod template.
                    type: string
                required:
                - content
                - revision
                - template
                type: object
              history:
                description: The last ten revisions, oldest first.
                items:
                  description: One version of the workload fields.
                  properties:
                    canary:
                      description: "Why its canary showed less than it should: too few calls, or a promotion."
                      nullable: true
                      type: string
                    hasPassed:
                      default: false
                      description: Whether it was ever the good revision.
                      type: boolean
                    image:
                      description: The server's image, with its digest if the registry gave one.
                      type: string
                    number:
                      description: What spec.rollout.pinRevision takes.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    outcome:
                      description: Pending, Passed, Failed or Abandoned.
                      type: string
                    package:
                      description: The server's package.
                      nullable: true
                      type: string
                    reason:
                      description: Why it failed.
                      nullable: true
                      type: string
                    remote:
                      description: The URL of a remote server, without its query.
                      nullable: true
                      type: string
                    restarts:
                      description: The last five times that it was rolled out again, after it had passed.
                      items:
                        properties:
                          cause:
                            description: Rotation for a changed Secret or ConfigMap, Upgrade for a new adapter or pod template, or Return from another revision.
                            type: string
                          reason:
                            description: Why it failed.
                            nullable: true
                            type: string
                          time:
                            description: When it passed or failed.
                            format: date-time
                            type: string
                        required:
                        - cause
                        - time
                        type: object
                      type: array
                    takenBack:
                      description: Whether someone went back from it to an earlier revision.
                      type: boolean
                    toolChanges:
                      description: How its tools differ from those that served before it.
                      nullable: true
                      type: string
                    tools:
                      description: The digest of its tools.
                      nullable: true
                      type: string
                    workload:
                      description: The same with what the registry said filled in. It names the ControllerRevision that holds them.
                      type: string
                    written:
                      description: The digest of the workload fields as the spec had them.
                      type: string
                  required:
                  - image
                  - number
                  - outcome
                  - workload
                  - written
                  type: object
                type: array
              members:
                description: The servers that spec.members names or selects.
                items:
                  properties:
                    message:
                      description: What is wrong, and what to change.
                      nullable: true
                      type: string
                    name:
                      description: The server's name.
                      type: string
                    namespace:
                      description: The server's namespace.
                      type: string
                    prefix:
                      description: What its names begin with.
                      type: string
                    state:
                      description: Serving, Sleeping, Unavailable, NotFound, NoConsent, PrefixTaken or ProviderMismatch.
                      type: string
                    tools:
                      description: How many tools it has.
                      format: int32
                      nullable: true
                      type: integer
                  required:
                  - name
                  - namespace
                  - prefix
                  - state
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              observedReferences:
                additionalProperties:
                  type: string
                description: The resourceVersion of each Secret and ConfigMap that this status describes, by Kind/name.
                type: object
              observedRetry:
                description: The value of the annotation mcp-operator.dev/retry that this status describes.
                nullable: true
                type: string
              publicUrl:
                description: The endpoint that spec.expose makes public.
                nullable: true
                type: string
              readyReplicas:
                default: 0
                description: How many pods answer MCP requests.
                format: int32
                type: integer
              rejected:
                description: Releases that are wanted but have failed, and are not tried again until something changes.
                items:
                  properties:
                    gates:
                      description: The digest of spec.rollout and the retry annotation at the time.
                      type: string
                    message:
                      description: The cause, and what to change.
                      type: string
                    phase:
                      description: The phase in which it failed.
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    release:
                      description: What failed.
                      properties:
                        content:
                          description: A keyed digest of what it reads from Secrets and ConfigMaps.
                          type: string
                        revision:
                          description: The revision's number.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        template:
                          description: The digest of the pod template.
                          type: string
                      required:
                      - content
                      - revision
                      - template
                      type: object
                    tools:
                      description: The digest of its tools, if its trial saw them.
                      nullable: true
                      type: string
                  required:
                  - gates
                  - message
                  - phase
                  - reason
                  - release
                  type: object
                type: array
              replicas:
                default: 0
                description: How many pods exist.
                format: int32
                type: integer
              replicasAwaitingPolicy:
                default: 0
                description: How many running pods are not known to have the current policy.
                format: int32
                type: integer
              selector:
                description: The label selector of the serving pods, for the scale subresource.
                nullable: true
                type: string
              url:
                description: The endpoint, as seen from inside the cluster.
                nullable: true
                type: string
              warnings:
                description: Things to fix that do not stop the server from working.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: MCPGateway
        type: object
        x-kubernetes-validations:
        - message: "the name becomes a Service's: start with a letter and use at most 50 lowercase letters, digits and dashes"
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,48}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
