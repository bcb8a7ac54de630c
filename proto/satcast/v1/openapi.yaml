# What /openapi.json says beside the methods and their messages.
openapiOptions:
  file:
    - file: satcast/v1/chain.proto
      option:
        info:
          title: satcast
          description: The request API. Hashes are hex as explorers print them, and amounts are whole satoshis.
          version: v1
        securityDefinitions:
          security:
            token:
              type: TYPE_API_KEY
              in: IN_HEADER
              name: Authorization
              description: The word Bearer, a space and the token. A gateway without a token file needs none.
        security:
          - securityRequirement:
              token: {}
