apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mcppeople.mcp-operator.dev
spec:
  group: mcp-operator.dev
  names:
    kind: MCPPerson
    plural: mcppeople
    singular: mcpperson
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.name
      name: Person
      type: string
    - jsonPath: .spec.blocked
      name: Blocked
      type: boolean
    - jsonPath: .spec.seen
      name: Seen
      type: date
    - jsonPath: .spec.subject
      name: Subject
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Someone who has signed in, with the programs that they allowed and the accounts that they connected.
        properties:
          spec:
            description: Written by the sign-in service and by kubectl mcp. Editing it can take rights away, but gives none.
            properties:
              blocked:
                default: false
                description: Keeps them from signing in, and makes their tokens void.
                type: boolean
              credentials:
                description: The accounts that they have connected.
                items:
                  properties:
                    connected:
                      description: When the person connected it.
                      format: date-time
                      type: string
                    sealed:
                      description: The credential and the servers that the person approved, encrypted.
                      type: string
                    servers:
                      description: The servers that may have it, as NAMESPACE/NAME. Each must also be in the sealed part.
                      items:
                        type: string
                      type: array
                    service:
                      description: One of the chart's signIn.services.
                      type: string
                  required:
                  - connected
                  - sealed
                  - servers
                  - service
                  type: object
                type: array
              format:
                description: The version of the format in which this was written.
                format: int32
                type: integer
              grants:
                description: The programs that may act for them. A token is good while its grant is here.
                items:
                  properties:
                    client:
                      description: The program's name.
                      type: string
                    created:
                      description: When the person allowed it.
                      format: date-time
                      type: string
                    generation:
                      description: How many times the program has got tokens.
                      format: int64
                      type: integer
                    id:
                      description: What its tokens know it by.
                      type: string
                    refreshed:
                      description: When the program last got tokens.
                      format: date-time
                      type: string
                    server:
                      description: What the program may call, as KIND/NAMESPACE/NAME.
                      type: string
                  required:
                  - client
                  - created
                  - generation
                  - id
                  - refreshed
                  - server
                  type: object
                type: array
              name:
                description: What people know them by.
                type: string
              renewals:
                additionalProperties:
                  description: Time is a wrapper around time.Time which supports correct marshaling to YAML and JSON.  Wrappers are provided for many of the factory methods that the time package offers.
                  format: date-time
                  type: string
                description: By service, until when one replica has the renewal of a token to itself.
                type: object
              sealed:
                description: Their groups and the identity provider's tokens, encrypted.
                type: string
              seen:
                description: When they last signed in, or a program of theirs got a token.
                format: date-time
                type: string
              subject:
                description: What the identity provider knows them by.
                type: string
            required:
            - format
            - name
            - sealed
            - seen
            - subject
            type: object
        required:
        - spec
        title: MCPPerson
        type: object
    served: true
    storage: true
