// Each of these is accepted as a bearer token, so one field serves them all.
const PASTED = ["ApiKey", "ApiKeyAsBearer", "OwnerToken", "UserToken", "TemporaryToken"];
const FIELD = {
  type: "http",
  scheme: "bearer",
  description:
    "Paste an API key, which starts with `mos_`. An owner token or a temporary agent's token " +
    "also works here, on the routes that take it.",
};
const NOT_FROM_HERE = "This route cannot be tried here, since it needs a credential that is not pasted.";

// The viewer would offer a field for every scheme, though a signature differs for each request.
function withOneField(description) {
  for (const operation of Object.values(description.paths).flatMap(Object.values)) {
    const schemes = operation.security.map((choice) => Object.keys(choice)[0]);
    const pasted = schemes.some((name) => PASTED.includes(name));
    operation.security = pasted ? [{ ApiKey: [] }] : [];
    if (!pasted && schemes.length && schemes.every(Boolean)) {
      operation.description += `\n\n${NOT_FROM_HERE}`;
    }
  }
  description.components.securitySchemes = { ApiKey: FIELD };
  return description;
}

const onlyWhatWorks = (description) => ({
  statePlugins: {
    spec: {
      wrapSelectors: {
        allowTryItOutFor: () => (_, path, method) =>
          !description.paths[path][method].description.endsWith(NOT_FROM_HERE),
      },
    },
  },
});

// People copy spaces, quotes and the word "Bearer" along with a key.
function withTidyKey(request) {
  request.headers.Authorization &&= `Bearer ${request.headers.Authorization.replace(/bearer |[\s"']/gi, "")}`;
  return request;
}

fetch("openapi.json")
  .then((reply) => (reply.ok ? reply.json() : Promise.reject(`status ${reply.status}`)))
  .then(withOneField)
  .then((description) =>
    SwaggerUIBundle({
      spec: description,
      dom_id: "#viewer",
      deepLinking: true,
      showCommonExtensions: true,
      defaultModelsExpandDepth: 0,
      // Or it would send this address to a validator on another host.
      validatorUrl: null,
      plugins: [() => onlyWhatWorks(description)],
      requestInterceptor: withTidyKey,
    }),
  )
  .catch((cause) => {
    document.querySelector("#viewer").textContent = `openapi.json did not load: ${cause}`;
  });
