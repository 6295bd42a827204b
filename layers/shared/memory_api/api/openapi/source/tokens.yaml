defaults:
  tags: [Owner tokens]

operations:
  POST /v1/owner-tokens:
    operationId: mintOwnerToken
    summary: Mint a token that reads one owner's metadata
    description: >-
      For a console's server, once it has made sure that its user is this owner. The owner's account
      must be active on chain, now and at each read. Minting has budgets for each IP address,
      credential and owner, so keep a token until it expires.
    security: [{ServiceCredential: []}]
    headers: [metered]
    requestBody:
      required: true
      schema:
        type: object
        required: [owner]
        properties:
          owner: {type: string, pattern: "^(0[xX])?[0-9a-fA-F]{64}$", description: All 64 digits.}
          permissions:
            type: array
            description: The one permission that there is, which is also the default.
            items: &permission {type: string, const: !value "memory_api.auth.scopes:READ_METADATA"}
            minItems: 1
            maxItems: 1
          scope: {<<: *permission, description: Another way to say `permissions`.}
      example: {owner: "0x5f1c9a7be2d04c6a83b1f0e97d2a4c58b6e3019fd7a2c4e8b05d6f1a39c7e240"}
    responses:
      200: {description: The token., schema: !schema OwnerToken}
      400:
        description: The body is not valid, asks for another permission, or names an owner with no account.
        schema: !schema Error
      401: !error Unauthenticated
      403: !error Forbidden
      413: !error TooLarge
      415: !error NotJson
      422: !error WrongField
      429: !error OverBudget
      500: !error Failed
      503: !error Unavailable

  GET /v1/owners/{owner}/_token_probe:
    operationId: probeOwnerToken
    summary: Check an owner token
    description: Checks the token alone. It costs no budget, and does not ask if the account is still active.
    security: [{OwnerToken: [memories.read]}]
    parameters:
      - name: owner
        in: path
        required: true
        description: The owner that the token should be for.
        schema: {type: string, pattern: "^(0[xX])?[0-9a-fA-F]{1,64}$"}
    responses:
      200: {description: The token is good for this owner., schema: !schema TokenProbe}
      401: !error Unauthenticated
      403: {description: The token is another owner's or lacks `memories.read`. There is no body.}
      500: !error Failed
      503: !error Unavailable

replies:
  OwnerToken:
    properties:
      token: {type: string, description: "Send it as `Authorization: Bearer`."}
      expires_at: {type: string, format: date-time, description: 15 minutes on by default.}
      permissions: &permissions {items: {type: string}, examples: [[memories.read]]}
  TokenProbe:
    properties:
      ok: {type: boolean, const: true}
      owner: !schema Address
      permissions: *permissions
