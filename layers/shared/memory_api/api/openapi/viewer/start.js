// A signature differs for each request, and OAuth would need a page to come back to.
const canBeTyped = (name) => !/^(Signature|OAuth$)/.test(name);

const wrapActions = {
  showDefinitions: (show) => (schemes) =>
    show(schemes && schemes.filter((scheme) => scheme.keySeq().every(canBeTyped))),
};

// The second prefix only repeats the first, and the viewer is slower the more it is given.
function withOnePrefix(description) {
  const paths = Object.entries(description.paths).filter(([path]) => !path.startsWith("/api/v1/"));
  const used = paths.flatMap(([, item]) => Object.values(item).flatMap(({ tags }) => tags));
  const tags = description.tags.filter(({ name }) => used.includes(name));
  return { ...description, tags, paths: Object.fromEntries(paths) };
}

fetch("openapi.json")
  .then((reply) => (reply.ok ? reply.json() : Promise.reject(`status ${reply.status}`)))
  .then((description) =>
    SwaggerUIBundle({
      spec: withOnePrefix(description),
      dom_id: "#viewer",
      deepLinking: true,
      showCommonExtensions: true,
      defaultModelsExpandDepth: 0,
      // Or it would send this address to a validator on another host.
      validatorUrl: null,
      plugins: [() => ({ statePlugins: { auth: { wrapActions } } })],
    }),
  )
  .catch((cause) => {
    document.querySelector("#viewer").textContent = `openapi.json did not load: ${cause}`;
  });
